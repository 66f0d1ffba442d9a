#pragma once

#include <string>
#include <vector>

#include "support/json.h"

namespace sweep {

// `${args_hydra}`: one `dotted.name=value` for each leaf, spelled so that Hydra reads the same value and type.
std::vector<std::string> hydra_overrides(const Json& params);

}  // namespace sweep
