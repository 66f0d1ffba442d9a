#pragma once

#include <optional>
#include <string_view>

namespace sweep::engine {

// A cell's number as people write it: 1.5e3, 1,234.5, 1 234, $12, 12 €, 5% or (3) and 3- for -3. `decimal` is '.' or
// ',', and the other of the two may group thousands. Nothing, for text and for what a float cannot hold.
std::optional<double> parse_cell_number(std::string_view cell, char decimal);

// Empty, or a mark that stands for no value, such as NA.
bool is_missing_cell(std::string_view cell);

}  // namespace sweep::engine
