#pragma once

#include <optional>

#include "scheduler/spec/spec.h"
#include "support/random.h"

namespace sweep {

// The parameters of a PBT clone: its donor's, with the mutable ones changed. They keep the conditions and constraints,
// and differ from the donor's; nothing, if no such change was found.
std::optional<Json> mutated_params(const Space& space, const EarlyTerminate& rule, const Json& donor, Random& random);

}  // namespace sweep
