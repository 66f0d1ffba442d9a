#pragma once

#include <map>
#include <optional>

#include "support/files.h"

namespace sweep {

// Notices model files that are written in the folder which all trials share, where they overwrite each other's.
// It watches a bounded number of subfolders, and sees only writes made on this machine.
class SharedWrites {
 public:
  SharedWrites(const fs::path& project, const fs::path& sweep_dir);

  // Readable when model_file_written has something to look at; -1 if the system allows no watching.
  int fd() const { return events_.get(); }
  // One of the model files written since the last call, relative to the project. Never blocks.
  std::optional<fs::path> model_file_written();

 private:
  std::optional<fs::path> watch_tree(const fs::path& root);
  bool is_worth_watching(const fs::path& folder) const;

  fs::path project_;
  fs::path sweep_dir_;
  Descriptor events_;
  std::map<int, fs::path> folders_;  // by watch
};

}  // namespace sweep
