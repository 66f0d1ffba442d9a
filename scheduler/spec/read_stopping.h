#pragma once

#include "scheduler/spec/fields.h"

namespace sweep {

// For a spec that already has its space, `run_cap` and `repeats`.
EarlyTerminate read_early_terminate(const Field& field, const Spec& spec, Notices& notices);

}  // namespace sweep
