#pragma once

#include <optional>
#include <string_view>

namespace sweep {

struct PrintedValue {
  double value = 0;
  bool is_integer = false;  // as it is written
  std::string_view rest;    // what follows it
};

// The one number that `text` begins with, bare or wrapped as in `tensor([0.3])` or `'0.3'`. The start of a date, a
// version, a duration or a list is not a number.
std::optional<PrintedValue> read_printed_value(std::string_view text);

}  // namespace sweep
