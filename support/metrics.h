#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace sweep {

// One report: names and their values.
using Metrics = std::vector<std::pair<std::string, double>>;

inline std::optional<double> find_metric(const Metrics& metrics, std::string_view name) {
  for (const auto& [reported, value] : metrics) {
    if (reported == name) return value;
  }
  return std::nullopt;
}

}  // namespace sweep
