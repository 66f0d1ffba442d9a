#pragma once

#include "scheduler/spec/spec.h"

namespace sweep {

// The parameters of trial `id`, from a configuration that the user gave, nested or with dotted names. What it leaves
// out is drawn from the seed and the id; its own values may lie outside the file's ranges. Throws UserError.
Json complete_params(const Spec& spec, const Json& partial, TrialId id);

}  // namespace sweep
