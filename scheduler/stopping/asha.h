#pragma once

#include <memory>

#include "scheduler/stopping/stopping_rule.h"

namespace sweep {

// Asynchronous successive halving (Li et al., 2020). The rungs lie at min_iter, min_iter * eta, ... steps. A trial
// passes a rung while it is among the best 1/eta of those that have reached it, and otherwise waits there.
std::unique_ptr<StoppingRule> make_asha_rule(const Spec& spec);

}  // namespace sweep
