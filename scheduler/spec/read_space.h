#pragma once

#include "scheduler/spec/fields.h"

namespace sweep {

inline constexpr std::size_t kMaxParameters = 1000;

// `parameters` and `constraints`. Parameters are sorted by name in each group, which is the order of a grid.
Space read_space(const Field& file, Method method, Notices& notices);

}  // namespace sweep
