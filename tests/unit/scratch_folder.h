#pragma once

#include <cstdlib>
#include <string>

#include "support/error.h"
#include "support/files.h"

namespace sweep {

// A folder that lasts as long as one test.
class ScratchFolder {
 public:
  ScratchFolder() {
    std::string name = fs::temp_directory_path() / "sweep-test-XXXXXX";
    if (::mkdtemp(name.data()) == nullptr) throw_errno("cannot create {}", name);
    path_ = fs::canonical(name);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    fs::remove_all(path_, ignored);
  }

  const fs::path& path() const { return path_; }

  fs::path write(const fs::path& name, std::string_view contents) const {
    fs::create_directories((path_ / name).parent_path());
    write_file(path_ / name, contents);
    return path_ / name;
  }

 private:
  fs::path path_;
};

}  // namespace sweep
