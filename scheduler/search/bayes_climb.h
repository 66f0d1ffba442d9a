#pragma once

#include <optional>

#include "scheduler/search/bayes_promise.h"
#include "scheduler/search/tried_points.h"
#include "support/random.h"

namespace sweep {

// The most promising open point among a fixed number that it looks at, or nothing if none of those was open.
std::optional<Point> climb(const Promise& promise, const Space& space, const TriedPoints& tried, Random& random);

}  // namespace sweep
