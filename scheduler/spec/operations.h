#pragma once

#include <cstddef>
#include <span>
#include <string_view>

#include "support/json.h"

namespace sweep {

// An operator or a function of the expression language. It throws ExpressionError for operands that do not suit it.
struct Operation {
  std::string_view name;
  Json (*function)(std::span<const Json> operands);
  std::size_t min_operands = 1;
  std::size_t max_operands = 1;
};

std::span<const Operation> expression_functions();

// By its symbol, which must be one. "not in" is one symbol, and unary minus is "negate".
const Operation& expression_operator(std::string_view symbol);

bool truth_of(const Json& value);

}  // namespace sweep
