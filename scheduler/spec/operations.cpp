#include "scheduler/spec/operations.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "scheduler/spec/expression.h"
#include "scheduler/spec/values.h"

namespace sweep {
namespace {

using Operands = std::span<const Json>;

double operand_number(const Json& value) {
  if (!value.is_number()) throw ExpressionError(fmt::format("{} is not a number", to_text(value)));
  return value.get<double>();
}

Json real_result(double number) {
  if (!std::isfinite(number)) throw ExpressionError("the result is not a finite number");
  return number;
}

Json integer_result(double number) {
  // Up to here, arithmetic on doubles is exact for integers.
  constexpr double kExact = 0x1p53;
  if (std::abs(real_result(number).get<double>()) > kExact) throw ExpressionError("an integer is larger than 2**53");
  return static_cast<std::int64_t>(number);
}

// Integers in, an integer out.
template <double (*Compute)(double, double)>
Json arithmetic(Operands x) {
  const double result = Compute(operand_number(x[0]), operand_number(x[1]));
  const bool is_integer = x[0].is_number_integer() && x[1].is_number_integer() && result == std::trunc(result);
  return is_integer ? integer_result(result) : real_result(result);
}

double sum_of(double a, double b) { return a + b; }
double difference_of(double a, double b) { return a - b; }
double product_of(double a, double b) { return a * b; }
double power_of(double a, double b) { return std::pow(a, b); }
// It has the divisor's sign, as in Python.
double remainder_of(double a, double b) {
  const double rest = std::fmod(a, b);
  return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}
double floor_quotient_of(double a, double b) { return std::round((a - remainder_of(a, b)) / b); }

// Numbers that differ only by rounding are equal, so that 0.1 + 0.2 <= 0.3 holds on a grid.
int order_of(const Json& left, const Json& right) {
  const double a = operand_number(left);
  const double b = operand_number(right);
  const bool is_exact = left.is_number_integer() && right.is_number_integer();
  if (std::abs(a - b) <= (is_exact ? 0 : 1e-14 * std::abs(a))) return 0;
  return a < b ? -1 : 1;
}

bool are_equal(const Json& a, const Json& b) {
  return a == b ||
         ((a.is_number_float() || b.is_number_float()) && a.is_number() && b.is_number() && order_of(a, b) == 0);
}

bool is_member(Operands x) {
  if (!x[1].is_array()) throw ExpressionError(fmt::format("'in' needs a list, not {}", to_text(x[1])));
  return std::any_of(x[1].begin(), x[1].end(), [&](const Json& item) { return are_equal(x[0], item); });
}

Json with_type_of(const Json& model, double number) {
  return model.is_number_integer() ? integer_result(number) : real_result(number);
}

bool is_below(const Json& a, const Json& b) { return operand_number(a) < operand_number(b); }

Json rounded(Operands x) {
  const double number = operand_number(x[0]);
  if (x.size() == 1) return integer_result(std::nearbyint(number));
  const double scale = std::pow(10, operand_number(x[1]));
  return with_type_of(x[0], without_noise(std::nearbyint(number * scale) / scale));
}

constexpr std::size_t kAnyCount = Expression::kMaxTokens;

constexpr std::array kOperators{
    Operation{"+", arithmetic<sum_of>},
    Operation{"-", arithmetic<difference_of>},
    Operation{"*", arithmetic<product_of>},
    Operation{"/", [](Operands x) { return real_result(operand_number(x[0]) / operand_number(x[1])); }},
    Operation{"//", arithmetic<floor_quotient_of>},
    Operation{"%", arithmetic<remainder_of>},
    Operation{"**", arithmetic<power_of>},
    Operation{"negate", [](Operands x) { return with_type_of(x[0], -operand_number(x[0])); }},
    Operation{"==", [](Operands x) { return Json(are_equal(x[0], x[1])); }},
    Operation{"!=", [](Operands x) { return Json(!are_equal(x[0], x[1])); }},
    Operation{"<", [](Operands x) { return Json(order_of(x[0], x[1]) < 0); }},
    Operation{"<=", [](Operands x) { return Json(order_of(x[0], x[1]) <= 0); }},
    Operation{">", [](Operands x) { return Json(order_of(x[0], x[1]) > 0); }},
    Operation{">=", [](Operands x) { return Json(order_of(x[0], x[1]) >= 0); }},
    Operation{"in", [](Operands x) { return Json(is_member(x)); }},
    Operation{"not in", [](Operands x) { return Json(!is_member(x)); }},
    Operation{"not", [](Operands x) { return Json(!truth_of(x[0])); }},
};

constexpr std::array kFunctions{
    Operation{"abs", [](Operands x) { return with_type_of(x[0], std::abs(operand_number(x[0]))); }},
    Operation{"ceil", [](Operands x) { return integer_result(std::ceil(operand_number(x[0]))); }},
    Operation{"exp", [](Operands x) { return real_result(std::exp(operand_number(x[0]))); }},
    Operation{"floor", [](Operands x) { return integer_result(std::floor(operand_number(x[0]))); }},
    Operation{"int", [](Operands x) { return integer_result(std::trunc(operand_number(x[0]))); }},
    Operation{"log", [](Operands x) { return real_result(std::log(operand_number(x[0]))); }},
    Operation{"log10", [](Operands x) { return real_result(std::log10(operand_number(x[0]))); }},
    Operation{"log2", [](Operands x) { return real_result(std::log2(operand_number(x[0]))); }},
    Operation{"max", [](Operands x) { return *std::max_element(x.begin(), x.end(), is_below); }, 2, kAnyCount},
    Operation{"min", [](Operands x) { return *std::min_element(x.begin(), x.end(), is_below); }, 2, kAnyCount},
    Operation{"round", rounded, 1, 2},
    Operation{"sqrt", [](Operands x) { return real_result(std::sqrt(operand_number(x[0]))); }},
};

}  // namespace

std::span<const Operation> expression_functions() { return kFunctions; }

const Operation& expression_operator(std::string_view symbol) {
  return *std::ranges::find(kOperators, symbol, &Operation::name);
}

bool truth_of(const Json& value) {
  if (!value.is_boolean()) throw ExpressionError(fmt::format("{} is neither true nor false", to_text(value)));
  return value.get<bool>();
}

}  // namespace sweep
