#pragma once

#include "scheduler/search/search.h"

namespace sweep {

// The tree-structured Parzen estimator (Bergstra et al., 2011), with joint kernels: it suggests the point where the
// best trials lie thickest compared with the others.
std::unique_ptr<Search> make_tpe_search(const Spec& spec);

}  // namespace sweep
