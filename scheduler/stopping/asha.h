#pragma once

#include <memory>

#include "scheduler/stopping/stopping_rule.h"

namespace sweep {

// Asynchronous successive halving (Li et al., 2020). The rungs lie at min_iter, min_iter * eta, ... steps. A trial
// passes a rung while it is among the best 1/eta of those that have reached it, and otherwise waits there.
//
// It departs from the paper twice. The best trial of a rung passes before eta trials have reached it, so that a short
// sweep has finished models too. And where early ranks have not held, a share of the trials passes every rung.
std::unique_ptr<StoppingRule> make_asha_rule(const Spec& spec);

}  // namespace sweep
