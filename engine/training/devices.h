#pragma once

#include "engine/backend/backend.h"

namespace sweep::engine {

// Loads the CUDA module, which then stays loaded. Throws std::runtime_error when it, its libraries or the GPUs are
// missing.
BackendGroup cuda_backends(const BackendOptions& options);

// One replica on each GPU that CUDA_VISIBLE_DEVICES names. If it names none, the CPU, which always uses fp32.
BackendGroup open_backends(Precision precision);

}  // namespace sweep::engine
