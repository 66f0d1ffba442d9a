#pragma once

#include <cstdint>

#include "scheduler/search/history.h"

namespace sweep {

// The entries, best first: those that keep the limits, those that break them least, and last those without losses.
// Several objectives are weighed against each other as `seed` draws it, so that each seed aims at another part of the
// Pareto front. Only the order of each loss counts, never its scale.
History::Entries best_first(const History::Entries& entries, std::uint64_t seed);

}  // namespace sweep
