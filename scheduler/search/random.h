#pragma once

#include "scheduler/search/search.h"

namespace sweep {

// Independent draws, which may repeat: in a small space that is how users ask for several runs of one point.
std::unique_ptr<Search> make_random_search(const Spec& spec);

}  // namespace sweep
