#pragma once

#include "engine/backend/backend.h"

namespace sweep::engine {

// Each replica uses OMP_NUM_THREADS threads, by default one for each core. More than one replica gains nothing on a
// CPU; it runs data-parallel training where there are no GPUs to test it on.
BackendGroup cpu_backends(int replicas);

}  // namespace sweep::engine
