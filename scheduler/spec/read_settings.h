#pragma once

#include "scheduler/spec/fields.h"

namespace sweep {

// How trials are run: `resources`, `checkpoints`, the time limits and their like.
void read_settings(const Field& file, Spec& spec, Notices& notices);

}  // namespace sweep
