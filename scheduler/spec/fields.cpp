#include "scheduler/spec/fields.h"

#include <re2/re2.h>

#include <algorithm>
#include <boost/algorithm/string/case_conv.hpp>
#include <boost/algorithm/string/predicate.hpp>
#include <cmath>
#include <map>

#include "scheduler/spec/inquiries.h"

namespace sweep {
namespace {

std::string shown(const YamlNode& node) {
  if (node.is_list()) return node.items.empty() ? "an empty list" : "a list";
  if (node.is_map()) return node.items.empty() ? "an empty map" : "a map";
  if (node.is_null() || node.text.empty()) return "empty";
  constexpr std::size_t kLongest = 60;
  return node.text.size() > kLongest ? fmt::format("'{:.{}}...'", node.text, kLongest) : "'" + node.text + "'";
}

// Also finds the word that an abbreviation such as "max" starts.
std::string suggestion_among(const std::string& text, const Words& words) {
  if (near_miss(text, words) || text.size() < 3) return did_you_mean(text, words);
  const auto found = std::ranges::find_if(words, [&](const std::string& word) {
    return boost::istarts_with(word, text) || boost::istarts_with(text, word);
  });
  return found == words.end() ? "" : did_you_mean(*found, words);
}

std::string indentation_hint(const YamlNode& stranger) {
  static const std::map<std::string, std::string> homes{
      {"gpus", "resources"}, {"cpus", "resources"}, {"keep_best", "checkpoints"}, {"max_disk", "checkpoints"},
      {"goal", "metric"},    {"target", "metric"},  {"summary", "metric"}};
  const bool is_parameter = stranger.find("value") || stranger.find("values") || stranger.find("min");
  if (!is_parameter && !homes.contains(stranger.key)) return "";
  return fmt::format("; should it be indented under '{}'?", is_parameter ? "parameters" : homes.at(stranger.key));
}

// The sum of amounts such as "1h 30m".
std::optional<double> sum_of_units(const std::string& text, const std::map<std::string, double>& units) {
  static const RE2 part(R"((\d+\.?\d*|\.\d+) *([a-z]+) *)");
  const std::string lower = boost::to_lower_copy(text);
  re2::StringPiece rest(lower);
  double total = 0;
  double amount = 0;
  std::string unit;
  while (RE2::Consume(&rest, part, &amount, &unit)) {
    if (!units.contains(unit) && unit.size() > 2 && unit.ends_with('s')) unit.pop_back();
    if (!units.contains(unit)) return std::nullopt;
    total += amount * units.at(unit);
  }
  return rest.empty() && !text.empty() ? std::optional(total) : std::nullopt;
}

}  // namespace

std::string alternatives(const Words& words) {
  std::string text;
  for (std::size_t i = 0; i < words.size(); ++i)
    text += (i == 0 ? "" : i + 1 == words.size() ? " or " : ", ") + words[i];
  return text;
}

void Field::refuse(std::string_view rule, std::string_view hint) const {
  Inquiries::note(Inquiry::Kind::refusal, where());
  throw Mistake(where(), "{} must be {}, not {}{}", name_.empty() ? "a sweep file" : name_, rule, shown(*node_), hint);
}

std::string Field::name_of(std::string_view key) const {
  return fmt::format("{}{}{}", name_, name_.empty() ? "" : ".", key);
}

std::optional<Field> Field::find(std::string_view key) const {
  const YamlNode* item = node_->find(key);
  if (!item || item->is_null()) return std::nullopt;
  return Field(*item, name_of(key));
}

Field Field::require(std::string_view key) const {
  if (std::optional<Field> item = find(key)) return std::move(*item);
  const Location at = node_->key.empty() ? where() : node_->key_where;
  throw Mistake(at, "{} needs '{}'", name_.empty() ? "a sweep file" : name_, key);
}

Mistake Field::unknown_key(const YamlNode& item, std::string_view hint) const {
  return {item.key_where, "unknown key '{}'{}{}{}", item.key, name_.empty() ? "" : " in ", name_, hint};
}

void Field::allow_only(const Words& keys) const {
  Inquiries::note(Inquiry::Kind::only_keys, where(), keys);
  if (!node_->is_map()) refuse("a map with " + alternatives(keys));
  for (const YamlNode& item : node_->items) {
    if (std::ranges::find(keys, item.key) != keys.end()) continue;
    std::string hint = suggestion_among(item.key, keys);
    if (item.key.find(':') != std::string::npos) hint = "; put a space after the colon";
    throw unknown_key(item, hint.empty() ? "; it takes " + alternatives(keys) : hint);
  }
}

void Field::expect_only(const Words& keys, Notices& notices) const {
  Inquiries::note(Inquiry::Kind::expected_keys, where(), keys);
  if (!node_->is_map()) refuse("a map of keys and values");
  for (const YamlNode& item : node_->items) {
    if (std::ranges::find(keys, item.key) != keys.end()) continue;
    if (near_miss(item.key, keys)) throw unknown_key(item, did_you_mean(item.key, keys));
    notices.add(item.key_where, "{}", unknown_key(item, " is ignored" + indentation_hint(item)).what());
  }
}

std::vector<Field> Field::entries() const {
  Inquiries::note(Inquiry::Kind::entries, where());
  if (!node_->is_map()) refuse("a map of names and values");
  std::vector<Field> fields;
  fields.reserve(node_->items.size());
  for (const YamlNode& item : node_->items) fields.emplace_back(item, name_of(item.key));
  return fields;
}

std::vector<Field> Field::one_or_more() const {
  if (!node_->is_list()) return {*this};
  Inquiries::note(Inquiry::Kind::list, where());
  std::vector<Field> fields;
  fields.reserve(node_->items.size());
  for (const YamlNode& item : node_->items) fields.emplace_back(item, fmt::format("{}[{}]", name_, fields.size()));
  return fields;
}

const std::string& Field::text() const {
  Inquiries::note(Inquiry::Kind::text, where());
  if (node_->text.empty()) refuse("text");
  return node_->text;
}

bool Field::is_word(std::string_view word) const {
  Inquiries::note(Inquiry::Kind::word, where(), Words{std::string(word)});
  return boost::iequals(node_->text, word);
}

std::size_t Field::one_of(const Words& words) const {
  const auto found = std::ranges::find_if(words, [&](const std::string& word) { return is_word(word); });
  if (found == words.end()) refuse(alternatives(words), suggestion_among(node_->text, words));
  return found - words.begin();
}

bool Field::flag() const {
  Inquiries::note(Inquiry::Kind::flag, where());
  const Json value = plain_scalar(node_->text);
  if (!value.is_boolean()) refuse("true or false");
  return value.get<bool>();
}

Json Field::numeric() const { return node_->value.is_string() ? plain_scalar(node_->text) : node_->value; }

bool Field::is_written_as_integer() const { return numeric().is_number_integer(); }

double Field::number() const {
  Inquiries::note(Inquiry::Kind::number, where());
  const Json value = numeric();
  if (!value.is_number() || !std::isfinite(value.get<double>())) refuse("a number");
  if (node_->text.find(':') != std::string::npos) refuse("a number");
  if (value.is_number_integer() && value > 7 && node_->text[0] == '0' && std::isdigit(node_->text[1]) != 0) {
    refuse("a number", "; YAML reads a leading zero as octal");
  }
  return value.get<double>();
}

double Field::number_above(double bound) const {
  Inquiries::note(Inquiry::Kind::number_above, where(), Words(), bound);
  if (number() <= bound) refuse(fmt::format("above {}", bound));
  return number();
}

double Field::number_within(double min, double max) const {
  Inquiries::note(Inquiry::Kind::number, where(), Words(), min, max);
  if (number() < min || number() > max) {
    refuse(std::isinf(max) ? fmt::format("at least {}", min) : fmt::format("from {} to {}", min, max));
  }
  return number();
}

std::int64_t Field::integer(std::int64_t min, std::int64_t max) const {
  Inquiries::note(Inquiry::Kind::integer, where(), Words(), static_cast<double>(min), static_cast<double>(max));
  if (!numeric().is_number() || number() != std::trunc(number())) refuse("a whole number");
  if (number() < static_cast<double>(min)) refuse(fmt::format("at least {}", min));
  if (number() > static_cast<double>(max)) refuse(fmt::format("at most {}", max));
  return static_cast<std::int64_t>(number());
}

Seconds Field::duration() const {
  Inquiries::note(Inquiry::Kind::duration, where());
  static const std::map<std::string, double> units{{"ms", 1e-3},   {"s", 1},     {"sec", 1},     {"second", 1},
                                                   {"m", 60},      {"min", 60},  {"minute", 60}, {"h", 3600},
                                                   {"hour", 3600}, {"hr", 3600}, {"d", 86400},   {"day", 86400}};
  constexpr double kTenYears = 3650.0 * 86400;
  const std::string& text = node_->text;
  const bool has_colon = text.find(':') != std::string::npos;
  std::optional<double> seconds;
  if (!has_colon) {
    seconds = numeric().is_number() ? number() : sum_of_units(text, units);
  } else if (double h = 0, m = 0, s = 0; RE2::FullMatch(text, R"((\d+):([0-5]\d):([0-5]\d))", &h, &m, &s)) {
    seconds = h * 3600 + m * 60 + s;
  }
  if (!seconds || *seconds < 0) refuse("a duration such as 90s, 10m, 1h30m or 2d");
  if (*seconds > kTenYears) refuse("at most 3650d");
  return Seconds(*seconds);
}

std::int64_t Field::bytes() const {
  Inquiries::note(Inquiry::Kind::bytes, where());
  static const std::map<std::string, double> units{
      {"b", 1},   {"k", 1e3},  {"kb", 1e3},     {"kib", 0x1p10}, {"m", 1e6},   {"mb", 1e6},    {"mib", 0x1p20},
      {"g", 1e9}, {"gb", 1e9}, {"gib", 0x1p30}, {"t", 1e12},     {"tb", 1e12}, {"tib", 0x1p40}};
  const std::optional<double> size = numeric().is_number() ? number() : sum_of_units(node_->text, units);
  if (!size || *size < 1 || *size > 1e18) refuse("a size such as 500MB, 50GB or 2TiB");
  return std::llround(*size);
}

}  // namespace sweep
