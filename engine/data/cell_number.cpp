#include "engine/data/cell_number.h"

#include <algorithm>
#include <array>
#include <boost/algorithm/string/predicate.hpp>
#include <charconv>
#include <cmath>
#include <initializer_list>
#include <limits>
#include <string>

namespace sweep::engine {
namespace {

using Marks = std::initializer_list<std::string_view>;

bool take_prefix(std::string_view& text, Marks marks) {
  const auto* found = std::ranges::find_if(marks, [&](std::string_view mark) { return text.starts_with(mark); });
  if (found != marks.end()) text.remove_prefix(found->size());
  return found != marks.end();
}

bool take_suffix(std::string_view& text, Marks marks) {
  const auto* found = std::ranges::find_if(marks, [&](std::string_view mark) { return text.ends_with(mark); });
  if (found != marks.end()) text.remove_suffix(found->size());
  return found != marks.end();
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<double> parse_plain_number(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  const bool fits = error == std::errc() && std::abs(value) <= std::numeric_limits<float>::max();
  return fits && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

std::optional<double> parse_grouped_number(std::string_view text, char decimal) {
  std::string plain(take_digits(text));
  const bool may_group = !plain.empty() && plain.size() <= 3 && plain.front() != '0';
  while (may_group && take_prefix(text, {decimal == '.' ? "," : ".", " ", "'", "\u2019"})) {
    const std::string_view group = take_digits(text);
    if (group.size() != 3) return std::nullopt;
    plain += group;
  }
  if (text.starts_with(decimal)) {
    text.remove_prefix(1);
    plain += '.';
  } else if (plain.empty() || text.starts_with('.')) {
    return std::nullopt;
  }
  return parse_plain_number(plain += text);
}

}  // namespace

std::optional<double> parse_cell_number(std::string_view cell, char decimal) {
  if (decimal == '.') {
    if (const auto plain = parse_plain_number(cell)) return plain;
  }
  const Marks currencies{"$", "€", "£", "¥", "₹"};
  const Marks minus{"-", "\u2212"};
  bool is_negative = cell.starts_with('(') && cell.ends_with(')');
  if (is_negative) cell = cell.substr(1, cell.size() - 2);
  is_negative = is_negative || take_prefix(cell, minus);
  if (!is_negative) take_prefix(cell, {"+"});
  if (take_prefix(cell, currencies)) {
    take_prefix(cell, {" "});
    is_negative = is_negative || take_prefix(cell, minus);
  }
  is_negative = is_negative || take_suffix(cell, minus);
  const bool is_percent = take_suffix(cell, {"%"});
  if (is_percent || take_suffix(cell, currencies)) take_suffix(cell, {" "});

  const auto size = parse_grouped_number(cell, decimal);
  if (!size) return std::nullopt;
  return (is_negative ? -*size : *size) / (is_percent ? 100 : 1);
}

bool is_missing_cell(std::string_view cell) {
  constexpr std::array<std::string_view, 9> marks{"", "NA", "N/A", "#N/A", "NaN", "null", "None", "?", "-"};
  return std::ranges::any_of(
      marks, [&](std::string_view mark) { return cell.size() == mark.size() && boost::iequals(cell, mark); });
}

}  // namespace sweep::engine
