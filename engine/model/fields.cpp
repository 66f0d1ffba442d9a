#include "engine/model/fields.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "engine/data/config_error.h"
#include "support/text.h"

namespace sweep::engine {

Field::Field(const Json& value, std::string pointer, std::string name)
    : value_(&value), pointer_(std::move(pointer)), name_(std::move(name)) {}

void Field::allow_keys(const std::vector<std::string>& keys) const {
  if (!given()) return;
  if (!value_->is_object()) reject(keys.empty() ? "given without settings" : "a mapping");
  for (const auto& item : value_->items()) {
    if (std::ranges::count(keys, item.key()) != 0) continue;
    std::string hint = did_you_mean(item.key(), keys);
    if (hint.empty() && !keys.empty()) hint = fmt::format("; it has {}", fmt::join(keys, ", "));
    throw ConfigError((*this)[item.key()].pointer(), "{} has no setting '{}'{}", name_, item.key(), hint);
  }
}

Field Field::operator[](const std::string& key) const {
  static const Json absent;
  const auto found = value_->find(key);
  const bool present = found != value_->end();
  // An absent key has no place of its own in the user's file.
  return {present ? *found : absent, present ? pointer_ + (Json::json_pointer() / key).to_string() : pointer_,
          name_ == "engine" || name_.empty() ? key : name_ + "." + key};
}

Field Field::shorthand(const std::vector<std::string>& keys) const {
  if (given() && !value_->is_object()) return *this;
  allow_keys(keys);
  return (*this)[keys.front()];
}

std::vector<Field> Field::items() const {
  if (!value_->is_array()) reject("a list");
  std::vector<Field> fields;
  for (const Json& item : *value_) fields.emplace_back(item, fmt::format("{}/{}", pointer_, fields.size()), "");
  return fields;
}

Index Field::integer(Index least, std::optional<Index> fallback) const {
  constexpr double most = 1e9;
  if (!given() && fallback) return *fallback;
  const double value = value_->is_number() ? value_->get<double>() : NAN;
  if (value > most) reject(fmt::format("at most {:.0f}", most));
  if (value != std::floor(value) || value < static_cast<double>(least)) {
    reject(fmt::format("a whole number of at least {}", least));
  }
  return static_cast<Index>(value);
}

double Field::number(const Interval& interval, std::optional<double> fallback) const {
  if (!given() && fallback) return *fallback;
  const double value = value_->is_number() ? value_->get<double>() : NAN;
  const bool above = interval.includes_low ? value >= interval.low : value > interval.low;
  // Settings are used as floats, in which 0.99999999 is 1.
  const bool below = interval.includes_high ? value <= interval.high : static_cast<float>(value) < interval.high;
  if (!above || !below) reject(interval.words);
  return value;
}

bool Field::flag(bool fallback) const {
  if (!given()) return fallback;
  if (!value_->is_boolean()) reject("true or false");
  return value_->get<bool>();
}

std::size_t Field::choice(const std::vector<std::string>& names, std::optional<std::size_t> fallback) const {
  if (!given() && fallback) return *fallback;
  const std::string word = value_->is_string() ? value_->get<std::string>() : "";
  const auto found = std::ranges::find(names, word);
  if (found == names.end()) {
    reject(fmt::format("one of {}", fmt::join(names, ", ")), word.empty() ? "" : did_you_mean(word, names));
  }
  return static_cast<std::size_t>(found - names.begin());
}

void Field::reject(const std::string& rule, const std::string& hint) const {
  if (!given()) throw ConfigError(pointer_, "{} is missing; it must be {}", name_, rule);
  throw ConfigError(pointer_, "{} must be {}, not {}{}", name_, rule, to_text(*value_), hint);
}

}  // namespace sweep::engine
