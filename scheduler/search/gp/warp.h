#pragma once

#include <vector>

namespace sweep::gp {

struct Warped {
  std::vector<double> values;  // of mean 0 and variance 1, unless all are equal
  double log_slope = 0;        // the mean logarithm of the transform's derivative
};

// The Box-Cox transform of 1 + gap / unit, for gaps that are distances from the least loss. A power of 1, or a large
// unit, keeps their shape, which suits a smooth bowl. A power of 0 takes logarithms, which keeps the differences among
// good trials beside far worse ones, and a negative power flattens the worst.
Warped warp(std::vector<double> gaps, double unit, double power);

}  // namespace sweep::gp
