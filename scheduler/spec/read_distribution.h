#pragma once

#include "scheduler/spec/fields.h"

namespace sweep {

// The keys that say which values a parameter takes.
const Words& distribution_keys();

// The values of one parameter. A grid takes fewer forms, and counts `q_uniform` differently.
Distribution read_distribution(const Field& parameter, Method method, Notices& notices);

}  // namespace sweep
