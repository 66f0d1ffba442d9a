#pragma once

#include <memory>

#include "scheduler/search/search.h"

namespace sweep {

// Tries the point of greatest expected improvement under a Gaussian process.
std::unique_ptr<Search> make_bayes_search(const Spec& spec);

}  // namespace sweep
