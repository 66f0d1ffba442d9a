#pragma once

#include "trial_runner/messages.h"

namespace sweep {

enum class Shortage { none, gpu_memory, host_memory };

// Whether an attempt that has failed ran out of memory, by its last words or by the kernel's killer.
Shortage find_shortage(const event::Ended& ended, bool had_gpu);

}  // namespace sweep
