#pragma once

#include <fmt/core.h>

#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "scheduler/spec/spec.h"

namespace sweep {

// A broken rule at a place in the file. `parse_spec` turns it into a UserError that names the file.
class Mistake : public std::runtime_error {
 public:
  template <typename... Args>
  Mistake(Location at, fmt::format_string<Args...> format, Args&&... args)
      : std::runtime_error(fmt::format(format, std::forward<Args>(args)...)), where(at) {}
  Location where;
};

// What the user should hear of, though the sweep can run.
struct Notices {
  template <typename... Args>
  void add(Location at, fmt::format_string<Args...> format, Args&&... args) {
    items.emplace_back(at, fmt::format(format, std::forward<Args>(args)...));
  }
  std::vector<std::pair<Location, std::string>> items;
};

}  // namespace sweep
