#pragma once

#include "engine/data/decoded.h"

namespace sweep::engine {

// From `x` and `y` files.
Decoded decode_arrays(const DataOptions& options, TargetKind targets);
DataShape describe_arrays(const DataOptions& options, TargetKind targets);

// New rows for a model that was trained on arrays.
Decoded decode_new_array(const DataFile& file, const Json& preprocessing);

}  // namespace sweep::engine
