#pragma once

#include <cstdint>

namespace sweep {

using TrialId = std::int64_t;  // from 1
using Step = std::int64_t;     // from 1; 0 is before the first step

}  // namespace sweep
