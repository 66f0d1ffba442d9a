#pragma once

#include <string>
#include <vector>

#include "scheduler/open_sweep.h"
#include "scheduler/requests.h"

namespace sweep {

// Carries out a request on a sweep that is not running, and returns what to tell the user.
std::vector<std::string> apply_at_rest(const fs::path& folder, const Request& request, const Notify& notify);

}  // namespace sweep
