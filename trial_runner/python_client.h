#pragma once

#include "support/files.h"

namespace sweep {

// Writes the `sweep_trial` package that is built into this executable under `folder`, for a trial's PYTHONPATH.
void install_python_client(const fs::path& folder);

}  // namespace sweep
