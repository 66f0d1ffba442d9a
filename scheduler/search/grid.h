#pragma once

#include "scheduler/search/search.h"

namespace sweep {

// Every point of a finite space in turn, passing over those that some trial already has.
std::unique_ptr<Search> make_grid_search(const Spec& spec);

}  // namespace sweep
