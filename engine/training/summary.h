#pragma once

#include <string>

#include "engine/training/replica.h"

namespace sweep::engine {

// Each layer's shape and parameters, then the memory that training needs on one device. Allocates no model.
std::string summarize(const Plan& plan);

// "75,572,574".
std::string with_commas(Index number);

}  // namespace sweep::engine
