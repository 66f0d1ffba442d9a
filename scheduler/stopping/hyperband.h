#pragma once

#include "scheduler/stopping/stopping_rule.h"

namespace sweep {

// W&B's hyperband: one ladder of bands, counted in finite reports, that only ever stops trials.
std::unique_ptr<StoppingRule> make_hyperband_rule(const Spec& spec);

}  // namespace sweep
