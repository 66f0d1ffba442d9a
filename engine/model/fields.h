#pragma once

#include <optional>
#include <string>
#include <vector>

#include "engine/backend/operations.h"
#include "support/json.h"

namespace sweep::engine {

// The numbers that a setting may take.
struct Interval {
  double low = 0;
  double high = 0;
  bool includes_low = true;
  bool includes_high = true;
  const char* words = "";
};

inline constexpr Interval non_negative{0, 1e30, true, true, "a number of at least 0"};
inline constexpr Interval positive{0, 1e30, false, true, "a number above 0"};
inline constexpr Interval zero_to_one{0, 1, true, true, "a number from 0 to 1"};
inline constexpr Interval below_one{0, 1, true, false, "a number of at least 0 and below 1"};

// A value of the `engine:` block that knows its place. Every method throws ConfigError when the value breaks its rule.
// Null counts as absent.
class Field {
 public:
  // `value` must outlive the field.
  Field(const Json& value, std::string pointer, std::string name);

  const Json& json() const { return *value_; }
  const std::string& pointer() const { return pointer_; }
  bool given() const { return !value_->is_null(); }

  // Requires a mapping with no keys but these, or no value at all.
  void allow_keys(const std::vector<std::string>& keys) const;
  Field operator[](const std::string& key) const;
  // `max_pool: 2` is short for `max_pool: {size: 2}`. This takes either, and gives the field of the first key.
  Field shorthand(const std::vector<std::string>& keys) const;
  std::vector<Field> items() const;

  // Without a fallback the value is required.
  Index integer(Index least, std::optional<Index> fallback = {}) const;
  double number(const Interval& interval, std::optional<double> fallback = {}) const;
  bool flag(bool fallback) const;
  // The place of the value among `names`.
  std::size_t choice(const std::vector<std::string>& names, std::optional<std::size_t> fallback = {}) const;

  // "<name> must be <rule>, not <value>".
  [[noreturn]] void reject(const std::string& rule, const std::string& hint = "") const;

 private:
  const Json* value_;
  std::string pointer_;
  std::string name_;
};

}  // namespace sweep::engine
