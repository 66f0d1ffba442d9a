#pragma once

#include <string>
#include <vector>

#include "engine/model/config.h"

namespace sweep::engine {

struct CheckOptions {
  std::vector<std::string> configs;  // of several trials of one sweep
  bool read_data = false;            // all of it, and not only the headers of arrays
};

// Throws ConfigError.
Config config_from(const std::string& text);

// Prints the summary of the first configuration that is right, and returns whether there is one. Each that is not gets
// a line on stderr, {"pointer", "message"}, with its index as "config" if there are several.
bool check_command(const CheckOptions& options);

}  // namespace sweep::engine
