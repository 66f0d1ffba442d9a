#pragma once

#include <string>

#include "support/json.h"

namespace sweep {

// A value as in `${args}`: what Python's `str` prints, except that 32.0 is 32, as it is for a W&B agent.
std::string python_text(const Json& value);

// `${args_json}`: what Python's `json.dumps` prints, with the same exception.
std::string args_json(const Json& params);

}  // namespace sweep
