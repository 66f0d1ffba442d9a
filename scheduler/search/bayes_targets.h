#pragma once

#include <vector>

#include "scheduler/search/history.h"
#include "support/random.h"

namespace sweep {

// One number for each result, which must have losses, for a model to learn: lower is better, and their variance is
// about 1 whatever the scale of the losses. Several objectives are joined with random weights, so that successive
// trials aim at different parts of the Pareto front.
std::vector<double> loss_targets(const History::Entries& results, Random& random);

// The same for one limit on a metric. A number is positive where the limit is broken.
std::vector<double> limit_targets(const History::Entries& results, std::size_t limit);

}  // namespace sweep
