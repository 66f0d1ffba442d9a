#pragma once

#include <vector>

#include "scheduler/search/gp/process.h"

namespace sweep::gp {

// The most probable kernel for data of about unit variance, in a fixed number of steps.
Kernel fit_kernel(const Data& data, const std::vector<InputKind>& kinds);

}  // namespace sweep::gp
