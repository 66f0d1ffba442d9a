#include "trial_runner/python_client.h"

#include "embedded/python_client.h"
#include "embedded/wandb_stand_in.h"

namespace sweep {

void install_files(std::span<const std::pair<std::string_view, std::string_view>> files, const fs::path& folder) {
  for (const auto& [name, contents] : files) {
    const fs::path file = folder / name;
    if (fs::exists(file) && read_file(file) == contents) continue;  // which keeps Python's compiled copy valid
    fs::create_directories(file.parent_path());
    write_file(file, contents);
  }
}

void install_python_client(const fs::path& folder) { install_files(embedded::python_client, folder); }

void install_wandb_stand_in(const fs::path& folder) { install_files(embedded::wandb_stand_in, folder); }

}  // namespace sweep
