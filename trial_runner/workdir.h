#pragma once

#include <string>
#include <vector>

#include "support/files.h"

namespace sweep {

// Makes the trial's folder a working folder that looks like the project's. Code and data are linked; what a trial is
// likely to write is copied or left out, so that it does not write through a link. docs/workdir.md gives the rules.
// What an earlier attempt wrote stays as it is.
void link_project(const fs::path& project, const fs::path& trial_dir, const fs::path& sweep_dir,
                  const std::vector<std::string>& own_file_patterns);

// Removes what link_project made and the trial did not change.
void unlink_project(const fs::path& project, const fs::path& trial_dir);

// The regular files that the trial wrote and a pattern matches, sorted and relative to its folder. `**` stands for any
// depth, and a folder that matches gives all its files.
std::vector<fs::path> match_files(const fs::path& trial_dir, const std::vector<std::string>& patterns);

}  // namespace sweep
