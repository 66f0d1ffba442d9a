#include "scheduler/search/grid_walk.h"

#include <cmath>

namespace sweep {

GridWalk::GridWalk(const Space& space) : space_(space), place_(space.dimensions().size()), point_(place_.size()) {
  settle();
}

GridWalk::Place GridWalk::place_of(std::span<const double> point) const {
  Place place(point.size(), 0);
  for (std::size_t d = 0; d < point.size(); ++d) {
    if (!std::isnan(point[d])) place[d] = space_.distribution(d).position_of(space_.level_of(d, point[d]));
  }
  return place;
}

void GridWalk::advance() {
  step(place_.size());
  settle();
}

// Goes to the next place that differs in one of the leading dimensions.
void GridWalk::step(std::size_t dimension_count) {
  for (std::size_t d = place_.size(); d-- > 0;) {
    if (d < dimension_count && !std::isnan(point_[d]) && ++place_[d] < *space_.dimensions()[d].levels) return;
    place_[d] = 0;
  }
  is_done_ = true;
}

// Goes on to the first place that is allowed, which may be this one.
void GridWalk::settle() {
  while (!is_done_) {
    for (std::size_t d = 0; d < place_.size(); ++d) {
      point_[d] = space_.coordinate_of(d, space_.distribution(d).level_listed_at(place_[d]));
    }
    space_.snap(point_);
    const auto objection = space_.objection_to(point_);
    if (!objection) return;
    step(objection->dimension_count);
  }
}

}  // namespace sweep
