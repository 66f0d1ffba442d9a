#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/spec/yaml.h"

namespace sweep {

using Words = std::vector<std::string>;

// "a, b or c".
std::string alternatives(const Words& words);

// A value of the file, with the name that messages call it by. Each reading throws Mistake if the value does not suit.
class Field {
 public:
  Field(const YamlNode& node, std::string name) : node_(&node), name_(std::move(name)) {}

  const YamlNode& node() const { return *node_; }
  const std::string& name() const { return name_; }
  Location where() const { return node_->where; }

  // "<name> must be <rule>, not <value>".
  [[noreturn]] void refuse(std::string_view rule, std::string_view hint = "") const;

  // The item of a map. One that is given with no value counts as left out.
  std::optional<Field> find(std::string_view key) const;
  Field require(std::string_view key) const;
  // Refuses anything but a map, and any other key in it.
  void allow_only(const Words& keys) const;
  // Refuses only a near miss of one of the keys, and gives notice of other strangers.
  void expect_only(const Words& keys, Notices& notices) const;

  std::vector<Field> entries() const;
  // Of a list. Any other value stands for a list of itself.
  std::vector<Field> one_or_more() const;

  // A scalar as it was written, not empty.
  const std::string& text() const;
  // The scalar's index among the words, in any letter case.
  std::size_t one_of(const Words& words) const;
  bool is_word(std::string_view word) const;
  bool flag() const;
  bool is_written_as_integer() const;
  // Finite. A number in quotes will do.
  double number() const;
  double number_above(double bound) const;
  double number_within(double min, double max) const;
  std::int64_t integer(std::int64_t min, std::int64_t max = kLargestInteger) const;
  int count(int min) const { return static_cast<int>(integer(min, 1'000'000)); }
  // "90s", "1h30m", "2:00:00", or a number of seconds.
  Seconds duration() const;
  // "50GB", "1.5GiB", or a number of bytes.
  std::int64_t bytes() const;

  static constexpr std::int64_t kLargestInteger = 1'000'000'000'000'000;

 private:
  std::string name_of(std::string_view key) const;
  Mistake unknown_key(const YamlNode& item, std::string_view hint) const;
  Json numeric() const;

  const YamlNode* node_;
  std::string name_;
};

}  // namespace sweep
