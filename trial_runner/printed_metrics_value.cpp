#include "trial_runner/printed_metrics_value.h"

#include <charconv>
#include <cstdlib>
#include <string>

#include "trial_runner/printed_metrics_text.h"

namespace sweep {
namespace {

bool has_digit_at(std::string_view text, std::size_t at) { return at < text.size() && ascii::is_digit(text[at]); }

// The length of "1,234,567.8" at the start of `text`, or 0.
std::size_t grouped_number_length(std::string_view text) {
  std::size_t end = 0;
  while (end < 3 && has_digit_at(text, end)) ++end;
  const std::size_t first_group = end;
  while (has_digit_at(text, end + 3) && text[end] == ',' && has_digit_at(text, end + 1) &&
         has_digit_at(text, end + 2)) {
    end += 4;
  }
  if (first_group == 0 || end == first_group || text.front() == '0' || has_digit_at(text, end)) return 0;
  return std::min(text.find_first_not_of("0123456789.", end), text.size());
}

std::optional<PrintedValue> read_bare_number(std::string_view text) {
  const double sign = ascii::take(text, "-") || ascii::take(text, "−") ? -1 : 1;
  if (sign > 0) ascii::take(text, "+");
  if (text.empty()) return std::nullopt;
  const char first = ascii::lower(text.front());
  if (!ascii::is_digit(first) && first != '.' && first != 'n' && first != 'i') return std::nullopt;

  double value = 0;
  auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error == std::errc::invalid_argument) return std::nullopt;
  const std::size_t grouped = end != text.end() && *end == ',' ? grouped_number_length(text) : 0;
  if (grouped > 0) end = text.begin() + grouped;
  if (grouped > 0 || error == std::errc::result_out_of_range) {
    std::string digits(text.begin(), end);
    std::erase(digits, ',');
    value = std::strtod(digits.c_str(), nullptr);
  }
  return PrintedValue{sign * value, std::all_of(text.begin(), end, ascii::is_digit), {end, text.end()}};
}

// "9800/10000 (98%)" is a percentage, which the counts give more exactly.
std::optional<PrintedValue> read_counted_percentage(const PrintedValue& part) {
  const auto whole = read_bare_number(part.rest.substr(1));
  if (!part.is_integer || !whole || whole->value <= 0 || !whole->rest.starts_with(" (")) return std::nullopt;
  const auto percentage = read_bare_number(whole->rest.substr(2));
  if (!percentage || !percentage->rest.starts_with("%)")) return std::nullopt;
  return PrintedValue{100 * part.value / whole->value, false, percentage->rest.substr(2)};
}

std::optional<PrintedValue> read_whole_number(std::string_view text) {
  auto number = read_bare_number(text);
  if (!number || number->rest.empty()) return number;
  std::string_view& rest = number->rest;
  if (ascii::is_word(rest.front()) || rest.starts_with("%|")) return std::nullopt;
  const bool is_in_file_name = rest.size() > 1 && rest.front() == '.' && rest[1] >= 'a' && rest[1] <= 'z';
  if (is_in_file_name) return std::nullopt;
  if (has_digit_at(rest, 1)) {
    if (rest.front() == '/') return read_counted_percentage(*number);
    if (rest.front() == '.' || rest.front() == ':' || rest.front() == '-') return std::nullopt;
    if (rest.front() == ',' && number->is_integer) return std::nullopt;
  }
  // "0.5 -> 0.3" begins with the old value.
  const std::string_view next = ascii::trim_front(rest);
  for (const std::string_view arrow : {"->", "-->", "→"}) {
    if (next.starts_with(arrow) && has_digit_at(ascii::trim_front(next.substr(arrow.size())), 0)) return std::nullopt;
  }
  if (ascii::take(rest, "%")) number->is_integer = false;
  return number;
}

// Takes the likes of "np.float32(", but not "Dropout(", whose number is a setting.
bool take_number_type(std::string_view& text) {
  std::size_t end = 0;
  while (end < text.size() && end < 40 && (ascii::is_word(text[end]) || text[end] == '.')) ++end;
  if (end == text.size() || text[end] != '(') return false;
  std::string_view type = text.substr(0, end);
  while (!type.empty() && ascii::is_digit(type.back())) type.remove_suffix(1);
  for (const std::string_view known : {"tensor", "array", "float", "double", "int", "decimal", "some"}) {
    if (!ascii::ends_with_letters(type, known)) continue;
    text.remove_prefix(end + 1);
    return true;
  }
  return false;
}

}  // namespace

std::optional<PrintedValue> read_printed_value(std::string_view text) {
  if (text.empty()) return std::nullopt;
  if (text.front() == '\'' || text.front() == '"') {
    auto number = read_whole_number(text.substr(1));
    return number && ascii::take(number->rest, text.substr(0, 1)) ? number : std::nullopt;
  }
  if (text.starts_with("<tf.Tensor: shape=(),")) {
    const std::size_t value = text.substr(0, 64).find("numpy=");
    return value != std::string_view::npos ? read_whole_number(text.substr(value + 6)) : std::nullopt;
  }
  const bool is_typed = ascii::is_letter(text.front()) && take_number_type(text);
  if (!is_typed && text.front() != '[') return read_whole_number(text);

  std::size_t brackets = 0;
  while (brackets < 4 && ascii::take(text, "[")) ++brackets;
  auto number = read_bare_number(text);
  for (; number && brackets > 0; --brackets) {
    if (!ascii::take(number->rest, "]")) return std::nullopt;
  }
  if (!number || !is_typed) return number;
  const std::size_t close = number->rest.substr(0, 128).find(')');
  if (close == std::string_view::npos || (close > 0 && number->rest.front() != ',')) return std::nullopt;
  number->rest.remove_prefix(close + 1);
  return number;
}

}  // namespace sweep
