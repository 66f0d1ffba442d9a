#pragma once

#include <string>
#include <vector>

#include "support/json.h"

namespace sweep {

// Where a parameter stands in a trial's nested values.
using Path = std::vector<std::string>;

std::string dotted(const Path& path);

// The value at `path`, or null if there is none.
const Json* find_value(const Json& params, const Path& path);
void set_value(Json& params, const Path& path, Json value);

// Whether a double is a whole number that Python would print without an exponent.
bool is_whole(double number);

// The same value with 3.0 written as 3, at any depth.
Json with_whole_numbers(Json value);

// Drops the binary noise from a result that was meant in decimal: 0.1 * 3 gives 0.3.
double without_noise(double number);

}  // namespace sweep
