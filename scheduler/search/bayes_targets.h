#pragma once

#include <vector>

#include "scheduler/search/history.h"
#include "support/random.h"

namespace sweep {

// The results must have losses.

// How far each result is from the best, in a unit of which a good trial has about one, whatever the scale of the
// losses. Several objectives are joined with random weights, so that successive trials aim at different parts of the
// Pareto front.
std::vector<double> loss_gaps(const History::Entries& results, Random& random);

// Numbers of about unit size, positive where the limit is broken.
std::vector<double> limit_targets(const History::Entries& results, std::size_t limit);

}  // namespace sweep
