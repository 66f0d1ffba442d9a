#pragma once

#include "scheduler/spec/fields.h"

namespace sweep {

// `program`, `command`, `engine` and `env`, for a spec that already has its space. A `replacement`, from the command
// line, takes the place of `command` and `engine`.
void read_command(const Field& file, const Words& replacement, Spec& spec, Notices& notices);

}  // namespace sweep
