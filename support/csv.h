#pragma once

#include <string>
#include <vector>

#include "support/json.h"

namespace sweep {

// A number with all its digits, text as it is, and nothing for null.
std::string cell_text(const Json& value);

// One line of RFC 4180 CSV. Text that a spreadsheet would take for a formula gets an apostrophe before it.
std::string csv_row(const std::vector<Json>& values);

}  // namespace sweep
