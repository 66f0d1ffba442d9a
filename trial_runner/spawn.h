#pragma once

#include <sys/types.h>

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/files.h"

namespace sweep {

// The file that a shell in `folder` would run for this word, with `search_path` as its PATH.
std::optional<fs::path> find_program(const std::string& word, std::string_view search_path, const fs::path& folder);

// This process's PATH.
std::string own_search_path();

struct SpawnRequest {
  const std::vector<std::string>& argv;
  const std::map<std::string, std::string>& env;  // over this process's environment
  const fs::path& folder;
  int output;
  int errors;
  int link = -1;  // becomes descriptor 3
};

// Starts a program in a session of its own, with default signal handling and no input. Throws if it cannot.
pid_t spawn(const SpawnRequest& request);

}  // namespace sweep
