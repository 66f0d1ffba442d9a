#pragma once

#include "scheduler/spec/spec.h"

namespace sweep {

// Throws UserError, with the reason, if the trials run under `before` would mean something else under `after`.
void check_edit(const Spec& before, const Spec& after);

}  // namespace sweep
