#pragma once

#include <vector>

#include "scheduler/spec/spec.h"

namespace sweep {

// The steps at which `hyperband` compares trials, in rising order.
std::vector<Step> hyperband_bands(const EarlyTerminate& rule);

}  // namespace sweep
