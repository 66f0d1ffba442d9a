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

// `names` begins with the sweep's metric. In a sweep without one, every report is a step.
inline bool ends_step(const Metrics& metrics, const std::vector<std::string>& names) {
  return names.empty() ? !metrics.empty() : find_metric(metrics, names.front()).has_value();
}

}  // namespace sweep
