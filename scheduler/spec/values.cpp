#include "scheduler/spec/values.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <charconv>
#include <cmath>

namespace sweep {

std::string dotted(const Path& path) { return fmt::to_string(fmt::join(path, ".")); }

const Json* find_value(const Json& params, const Path& path) {
  const Json* value = &params;
  for (const std::string& key : path) {
    const auto found = value->find(key);
    if (found == value->end()) return nullptr;
    value = &*found;
  }
  return value;
}

void set_value(Json& params, const Path& path, Json value) {
  Json* slot = &params;
  for (const std::string& key : path) slot = &(*slot)[key];
  *slot = std::move(value);
}

bool is_whole(double number) { return std::abs(number) < 1e16 && number == std::trunc(number); }

Json with_whole_numbers(Json value) {
  if (value.is_number_float() && is_whole(value.get<double>())) return value.get<std::int64_t>();
  if (value.is_structured()) {
    for (Json& item : value) item = with_whole_numbers(std::move(item));
  }
  return value;
}

double without_noise(double number) {
  std::array<char, 32> text{};
  const char* end = std::to_chars(text.begin(), text.end(), number, std::chars_format::general, 15).ptr;
  std::from_chars(text.begin(), end, number);
  return number;
}

}  // namespace sweep
