#pragma once
#include <cmath>
namespace sweep::gp {
[[gnu::always_inline]] inline double squared_gap(double a, double b, double mix) {
  double gap = std::abs(a - b);
  gap = gap < 1 ? gap : 1;
  return gap * (gap + mix * (1 - gap));
}
[[gnu::always_inline]] inline double likeness(double gap, double c) { return 1 / (1 + c * gap); }
}  // namespace sweep::gp
