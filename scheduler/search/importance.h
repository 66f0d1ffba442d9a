#pragma once

#include <span>
#include <string>
#include <vector>

#include "scheduler/search/search.h"

namespace sweep {

struct Importance {
  std::string name;
  double share = 0;  // of what the parameters explain; the shares add up to 1
};

// How much each searched parameter matters to an objective, the largest first. Empty with fewer than 10 results, or
// when the parameters explain none of their differences. Trials without losses are left out.
std::vector<Importance> parameter_importance(const Space& space, std::span<const Observation> trials,
                                             std::size_t objective = 0);

// A parameter whose range may be cutting the search short.
struct RangeEdge {
  enum class Side { lowest, highest };
  std::string name;
  Side side = Side::lowest;
  Json value;  // the best trial's
  Json bound;  // the range's last value on that side
};

// The parameters of the best trial that lie at an end of their range: on the last of three or more ordered values, or
// in the outer 5% of a longer or continuous range. A lower end of 0 is taken to be natural, and is not named.
std::vector<RangeEdge> values_at_edges(const Space& space, const Json& best_params);

}  // namespace sweep
