#pragma once

#include "scheduler/stopping/stopping_rule.h"

namespace sweep {

// Stops a trial whose score so far is worse than the median of what all trials reported at the same step.
std::unique_ptr<StoppingRule> make_median_rule(const Spec& spec);

}  // namespace sweep
