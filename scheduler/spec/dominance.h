#pragma once

#include <cstddef>
#include <span>

namespace sweep {

// Whether losses `a` are nowhere higher than `b`, and somewhere lower.
inline bool dominates(std::span<const double> a, std::span<const double> b) {
  bool is_lower = false;
  for (std::size_t k = 0; k < a.size(); ++k) {
    if (a[k] > b[k]) return false;
    is_lower = is_lower || a[k] < b[k];
  }
  return is_lower;
}

}  // namespace sweep
