#pragma once

#include <string>
#include <vector>

#include "support/json.h"

namespace sweep {

// One line of CSV, with its newline. Null is an empty cell. Text that a spreadsheet would run as a formula gets an
// apostrophe before it.
std::string csv_line(const std::vector<Json>& cells);

}  // namespace sweep
