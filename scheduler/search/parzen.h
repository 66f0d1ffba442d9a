#pragma once

#include <Eigen/Core>
#include <vector>

#include "scheduler/search/history.h"
#include "support/random.h"

namespace sweep {

// A density over a space: a kernel around each of some trials, and one uniform component.
class Parzen {
 public:
  // For each dimension, a kernel's standard deviation; for a categorical one, the chance of a fresh draw.
  using Widths = std::vector<double>;

  Parzen(const Space& space, const History::Entries& centres, Eigen::ArrayXf weights, Widths widths);

  // Not snapped.
  Point sample(Random& random) const;
  // Of a snapped point, relative to the space's own distribution.
  double log_density(const Point& point) const;

 private:
  // The logarithm of a kernel along one dimension.
  struct Shape {
    float peak = 0;
    float falloff = 0;  // times the squared distance; for a categorical dimension, the logarithm at any other choice
  };

  const Space& space_;
  Eigen::ArrayXXd centres_;
  Eigen::ArrayXXf coordinates_;  // the centres again, for speed, with 0 where inactive
  Eigen::ArrayXXf is_active_;
  Eigen::ArrayXf weights_;
  float total_weight_;
  Widths widths_;
  std::vector<Shape> shapes_;
  mutable Eigen::ArrayXf exponents_;  // scratch
};

}  // namespace sweep
