#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "scheduler/spec/space.h"

namespace sweep {

// Visits each point that a finite space allows, once: the last dimension changes fastest, and values come in the
// order of the file. It holds only the point that it is at.
class GridWalk {
 public:
  // For each dimension, the position of its value, or 0 if it is inactive. Places compare in the order of the walk.
  using Place = std::vector<std::int64_t>;

  explicit GridWalk(const Space& space);

  bool is_done() const { return is_done_; }
  const Point& point() const { return point_; }
  const Place& place() const { return place_; }
  Place place_of(std::span<const double> point) const;
  void advance();

 private:
  void step(std::size_t dimension_count);
  void settle();

  const Space& space_;
  Place place_;
  Point point_;
  bool is_done_ = false;
};

}  // namespace sweep
