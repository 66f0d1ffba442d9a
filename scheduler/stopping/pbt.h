#pragma once

#include "scheduler/stopping/stopping_rule.h"

namespace sweep {

// Population based training (Jaderberg et al., 2017): at each interval, a trial among the worst gives way to a changed
// clone of one among the best. Where the population is larger than the number of slots, its members take turns.
std::unique_ptr<StoppingRule> make_pbt_rule(const Spec& spec);

}  // namespace sweep
