#pragma once

#include "scheduler/search/search.h"

namespace sweep {

// CMA-ES. A generation is the next few results in the order of their ids, wherever their points came from: so no slot
// waits for a generation to end, and the strategy can be worked out again from the trials alone.
std::unique_ptr<Search> make_cmaes_search(const Spec& spec);

}  // namespace sweep
