#include "trial_runner/python_client.h"

#include "embedded/python_client.h"

namespace sweep {

void install_python_client(const fs::path& folder) {
  for (const auto& [name, contents] : embedded::python_client) {
    const fs::path file = folder / name;
    if (fs::exists(file) && read_file(file) == contents) continue;  // which keeps Python's compiled copy valid
    fs::create_directories(file.parent_path());
    write_file(file, contents);
  }
}

}  // namespace sweep
