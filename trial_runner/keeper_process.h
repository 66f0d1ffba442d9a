#pragma once

#include <sys/types.h>

#include "support/files.h"

namespace sweep {

// Starts this executable again as a keeper that takes its orders from `link`. The caller waits for it.
pid_t start_keeper_process(const Descriptor& link);

}  // namespace sweep
