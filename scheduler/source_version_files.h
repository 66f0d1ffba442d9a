#pragma once

#include <set>
#include <string>
#include <vector>

#include "support/files.h"

namespace sweep {

// The absolute paths of the user's own code that a command runs, found by reading it and never by running it.
std::set<fs::path> find_source_files(const std::vector<std::string>& argv, const fs::path& workdir);

}  // namespace sweep
