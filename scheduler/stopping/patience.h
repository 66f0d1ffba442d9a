#pragma once

#include "scheduler/stopping/stopping_rule.h"

namespace sweep {

// Stops a trial that has not improved for a number of steps.
std::unique_ptr<StoppingRule> make_patience_rule(const Spec& spec);

}  // namespace sweep
