#include "trial_runner/printed_metrics_line.h"

#include <re2/re2.h>

#include <algorithm>
#include <array>
#include <span>

#include "support/error.h"
#include "trial_runner/printed_metrics_text.h"
#include "trial_runner/printed_metrics_value.h"

namespace sweep {
namespace {

using Words = std::span<const std::string_view>;

// Before a name, these make it another name: "best loss" is not "loss".
constexpr auto statistic_words = std::to_array<std::string_view>(
    {"best", "min", "max", "minimum", "maximum", "lowest", "highest", "worst", "previous", "prev", "old", "target",
     "baseline", "initial", "ema", "smoothed", "std", "delta", "threshold"});
// So do these, unless the name holds one already.
constexpr auto split_words = std::to_array<std::string_view>(
    {"train", "training", "val", "valid", "validation", "test", "testing", "eval", "dev"});
// These may stand between, as in "test set loss".
constexpr auto filler_words =
    std::to_array<std::string_view>({"set", "data", "epoch", "batch", "avg", "average", "mean", "total"});
// What follows a name that ends in one of these is an echo of the program's settings.
constexpr auto setting_words =
    std::to_array<std::string_view>({"namespace", "config", "configuration", "cfg", "args", "arguments", "params",
                                     "parameters", "options", "settings"});

constexpr std::size_t longest_name = 96;
constexpr std::size_t most_other_names = 256;

bool is_one_of(std::string_view word, Words words) {
  return std::ranges::any_of(words, [&](std::string_view other) { return ascii::same_letters(word, other); });
}

bool names_settings(std::string_view word) {
  return std::ranges::any_of(setting_words, [&](std::string_view end) { return ascii::ends_with_letters(word, end); });
}

bool names_a_split(std::string_view name) {
  for (std::size_t start = 0, end = 0; start < name.size(); start = end + 1) {
    end = std::min(name.find_first_of("_/.- ", start), name.size());
    if (is_one_of(name.substr(start, end - start), split_words)) return true;
  }
  return false;
}

// The bytes in the last character of `text` if it is a letter, digit or underscore, else 0. Beyond ASCII, everything
// counts as a letter but punctuation, symbols and emoji, which are told by their first byte.
std::size_t last_letter_size(std::string_view text) {
  if (text.empty()) return 0;
  if (static_cast<unsigned char>(text.back()) < 0x80) return ascii::is_word(text.back()) ? 1 : 0;
  for (std::size_t size = 2; size <= 3 && size <= text.size(); ++size) {
    const auto first = static_cast<unsigned char>(text[text.size() - size]);
    if (first < 0xc0) continue;
    return (size == 2 ? first > 0xc2 && first < 0xe0 : first >= 0xe0 && first < 0xee && first != 0xe2) ? size : 0;
  }
  return 0;
}

// The word that `text` ends with, such as "val/top-1".
std::string_view last_word(std::string_view text) {
  std::string_view before = text;
  while (text.size() - before.size() <= longest_name) {
    std::size_t size = last_letter_size(before);
    const bool may_join = size == 0 && !before.empty() && before.size() < text.size();
    if (may_join && std::string_view("/.-@").find(before.back()) != std::string_view::npos) {
      size = last_letter_size(before.substr(0, before.size() - 1)) > 0 ? 1 : 0;
    }
    if (size == 0) break;
    before.remove_suffix(size);
  }
  return text.substr(before.size());
}

// Whether a name that comes straight after `before` is only the end of a longer one, or an option.
bool continues_word(std::string_view before) {
  if (before.ends_with("--") && !before.ends_with("---")) return true;
  if (!before.empty() && std::string_view("/.-@").find(before.back()) != std::string_view::npos)
    before.remove_suffix(1);
  return last_letter_size(before) > 0;
}

// The end of `before` that turns `name` into another name, as "Best " or "Val " do; else nothing.
std::string_view qualifier_of(std::string_view name, std::string_view before) {
  std::string_view rest = before;
  std::size_t start = before.size();
  for (const std::string_view label : {"best: ", "training's ", "train's "}) {
    if (ascii::ends_with_letters(before, label)) return before.substr(before.size() - label.size());
  }
  bool is_near = true;
  for (int distance = 1; distance <= 5 && rest.ends_with(' '); ++distance) {
    // A few spaces line names up, as in "Val   loss"; many part columns.
    const std::size_t spaces = rest.size() - ascii::trim_back(rest).size();
    if (spaces > (distance == 1 ? 6 : 1)) break;
    rest.remove_suffix(spaces);
    const std::string_view word = last_word(rest);
    rest.remove_suffix(word.size());
    const bool is_a_value = rest.ends_with('=') || ascii::ends_with_letters(rest, "mode: ");
    if (word.empty() || ascii::is_digit(word.front()) || is_a_value) break;
    const bool is_split = is_one_of(word, split_words);
    const bool renames = is_near && (is_one_of(word, statistic_words) || (is_split && !names_a_split(name)));
    if (renames || ascii::same_letters(word, "best")) start = rest.size();
    if (spaces > 1) break;
    is_near &= renames || is_split || is_one_of(word, filler_words);
  }
  return before.substr(start);
}

bool is_table_edge(std::string_view text) {
  return text.starts_with('|') || text.starts_with("│") || text.starts_with("┃");
}

// Which bytes need a closer look.
constexpr auto marks = [] {
  std::array<bool, 256> table{};
  for (const char c : std::string_view("=:{}().|\xe2")) table[static_cast<unsigned char>(c)] = true;
  return table;
}();

}  // namespace

class MetricLineReader::Scan {
 public:
  Scan(MetricLineReader& reader, std::string_view line) : reader_(reader), line_(line) {}

  Metrics run() && {
    if (line_.starts_with("+ ") || line_.starts_with("++ ")) return {};  // a command, as `set -x` shows it
    is_table_row_ = is_table_edge(ascii::trim_front(line_));
    for (std::size_t at = 0; at < line_.size();) {
      at = marks[static_cast<unsigned char>(line_[at])] ? read_mark(at) : at + 1;
    }
    read_spaced_words();
    return std::move(metrics_);
  }

 private:
  struct Scope {
    std::string path;  // of the keys that lead here, each followed by a dot
    bool renames = false;
  };

  std::size_t position_of(std::string_view rest) const { return line_.size() - rest.size(); }

  // Each of these returns where to go on.
  std::size_t read_mark(std::size_t at) {
    switch (line_[at]) {
      case '=':
      case ':':
        return read_after_separator(at);
      case '.':
        return read_spaced_number(at);
      case '(':
        return names_settings(last_word(line_.substr(0, at))) ? skip_brackets(at) : at + 1;
      case '{':
        return open_scope(at, {});
      case '}':
        if (!scopes_.empty()) scopes_.pop_back();
        return at + 1;
      default:
        return is_table_row_ && is_table_edge(line_.substr(at)) ? read_table_cell(at) : at + 1;
    }
  }

  std::size_t read_after_separator(std::size_t at) {
    const std::string_view before = ascii::trim_back(line_.substr(0, at));
    std::string_view after = line_.substr(at + 1);
    if (line_[at] == '=') ascii::take(after, ">");
    const bool is_tight = !after.empty() && !ascii::is_blank(after.front());
    after = ascii::trim_front(after);
    if (before.empty() || after.empty()) return at + 1;

    if (const auto number = read_printed_value(after)) {
      const bool is_like_an_address = line_[at] == ':' && is_tight && number->is_integer;  // cuda:0, train.py:12
      add(before, number->value, !is_like_an_address);
      return position_of(number->rest);
    }
    const std::string_view key = quoted_key(before).value_or(last_word(before));
    if (after.front() == '{')
      return names_settings(key) ? skip_brackets(position_of(after)) : open_scope(position_of(after), key);
    // After "params: lr=0.1" the result often follows on the same line.
    if (line_[at] == ':' && names_settings(key) && !ascii::ends_with_letters(key, "params")) {
      const auto word = std::ranges::find_if_not(after, ascii::is_word);
      if (word != after.begin() && word != after.end() && (*word == '=' || *word == ':')) return line_.size();
    }
    return at + 1;
  }

  // "loss 0.31". A whole number after a word is too often something else.
  std::size_t read_spaced_number(std::size_t point) {
    if (point + 1 == line_.size() || !ascii::is_digit(line_[point + 1])) return point + 1;
    std::size_t start = point;
    while (start > 0 && (ascii::is_digit(line_[start - 1]) || line_[start - 1] == '-')) --start;
    return std::max(point + 1, read_spaced_value(start));
  }

  std::size_t read_spaced_value(std::size_t start) {
    if (start == 0 || !ascii::is_blank(line_[start - 1])) return start;
    const std::string_view before = ascii::trim_back(line_.substr(0, start));
    const bool is_like_a_name =
        last_word(before).find('_') != std::string_view::npos || wanted_at_end(before) != nullptr;
    const auto number = is_like_a_name ? read_printed_value(line_.substr(start)) : std::nullopt;
    if (!number || number->is_integer) return start;
    add(before, number->value, true);
    return position_of(number->rest);
  }

  // The spaced values that have no decimal point: "loss nan", "loss 1e-3", "loss tensor(0.3)".
  void read_spaced_words() {
    for (const std::string& name : reader_.wanted_) {
      if (find_metric(metrics_, name)) continue;
      for (std::size_t at = 0; (at = line_.find(name, at)) != std::string_view::npos; ++at) {
        read_spaced_value(position_of(ascii::trim_front(line_.substr(at + name.size()))));
      }
    }
  }

  // "| loss | 0.31 |"
  std::size_t read_table_cell(std::size_t edge) {
    const auto number = read_printed_value(ascii::trim_front(line_.substr(edge + (line_[edge] == '|' ? 1 : 3))));
    if (!number || !is_table_edge(ascii::trim_front(number->rest))) return edge + 1;
    add(ascii::trim_back(line_.substr(0, edge)), number->value, true);
    return position_of(number->rest);
  }

  std::size_t skip_brackets(std::size_t at) const {
    for (int depth = 0; at < line_.size(); ++at) {
      if (line_[at] == '(' || line_[at] == '{') ++depth;
      if ((line_[at] == ')' || line_[at] == '}') && --depth == 0) break;
    }
    return at + 1;
  }

  // Only a key inside braces adds to the path; "metrics: {" is a label.
  std::size_t open_scope(std::size_t at, std::string_view key) {
    if (scopes_.size() == 8) return skip_brackets(at);
    Scope scope = scopes_.empty() ? Scope() : scopes_.back();
    const bool is_statistic = is_one_of(key, statistic_words);
    if (!key.empty() && (!scopes_.empty() || is_statistic)) scope.path.append(key).append(".");
    scope.renames |= is_statistic;
    scopes_.push_back(std::move(scope));
    return at + 1;
  }

  static std::optional<std::string_view> quoted_key(std::string_view before) {
    if (before.size() < 3 || (before.back() != '"' && before.back() != '\'')) return std::nullopt;
    const std::string_view near = before.substr(before.size() - std::min(before.size(), longest_name + 2));
    const std::size_t open = near.rfind(near.back(), near.size() - 2);
    if (open == std::string_view::npos) return std::nullopt;
    std::string_view key = near.substr(open + 1, near.size() - open - 2);
    if (key.ends_with('\\')) key.remove_suffix(1);  // JSON inside a JSON string
    return key;
  }

  // The longest wanted name that `text` ends with, as whole words.
  const std::string* wanted_at_end(std::string_view text) const {
    const std::string* best = nullptr;
    for (const std::string& name : reader_.wanted_) {
      if (!ascii::ends_with_letters(text, name) || continues_word(text.substr(0, text.size() - name.size()))) continue;
      if (best == nullptr || name.size() > best->size() || (name.size() == best->size() && text.ends_with(name)))
        best = &name;
    }
    return best;
  }

  // `before` ends with the name.
  void add(std::string_view before, double value, bool may_be_other) {
    if (const auto key = quoted_key(before)) return add_key(*key, value);
    const std::string* wanted = wanted_at_end(before);
    const std::string_view name = wanted != nullptr ? before.substr(before.size() - wanted->size()) : last_word(before);
    before.remove_suffix(name.size());
    if (wanted == nullptr && (!may_be_other || name.empty() || ascii::is_digit(name.front()) || continues_word(before)))
      return;
    const std::string_view qualifier = qualifier_of(name, before);
    add_key({name.data() - qualifier.size(), qualifier.size() + name.size()}, value);
  }

  void add_key(std::string_view key, double value) {
    std::string name(key);
    name.erase(std::unique(name.begin(), name.end(), [](char a, char b) { return a == ' ' && b == ' '; }), name.end());
    if (!scopes_.empty() && !scopes_.back().path.empty()) {
      const Scope& scope = scopes_.back();
      name.insert(0, scope.path);
      if (const std::string* wanted = wanted_at_path(name)) return set(*wanted, value, true);
      const bool is_renamed = scope.renames || (names_a_split(scope.path) && !names_a_split(key));
      if (!is_renamed && wanted_as(key) != nullptr) name = key;
    }
    if (const std::string* wanted = wanted_as(name)) return set(*wanted, value, *wanted == name);

    auto& others = reader_.other_names_;
    if (name.empty() || name.size() > longest_name) return;
    if (others.size() < most_other_names) others.insert(name);
    if (others.size() < most_other_names || others.contains(name)) set(name, value, true);
  }

  const std::string* wanted_as(std::string_view name) const {
    const auto& names = reader_.wanted_;
    auto found = std::ranges::find(names, name);
    if (found == names.end())
      found = std::ranges::find_if(names, [&](auto& other) { return ascii::same_letters(name, other); });
    return found != names.end() ? &*found : nullptr;
  }

  // {"val": {"loss": ...}} is val.loss or val/loss, also inside other keys.
  const std::string* wanted_at_path(std::string_view path) const {
    const auto same = [](char a, char b) { return ascii::lower(a) == ascii::lower(b) || (a == '.' && b == '/'); };
    for (const std::string& name : reader_.wanted_) {
      if (name.size() > path.size() || !std::ranges::equal(path.substr(path.size() - name.size()), name, same))
        continue;
      const bool is_inner = name.find_first_of("./") != std::string::npos && !scopes_.back().renames;
      if (name.size() == path.size() || (is_inner && path[path.size() - name.size() - 1] == '.')) return &name;
    }
    return nullptr;
  }

  // The last value on a line stands, but one in another letter case does not replace it.
  void set(const std::string& name, double value, bool replaces) {
    const auto known = std::ranges::find(metrics_, name, &Metrics::value_type::first);
    if (known == metrics_.end()) {
      metrics_.emplace_back(name, value);
    } else if (replaces) {
      known->second = value;
    }
  }

  MetricLineReader& reader_;
  std::string_view line_;
  bool is_table_row_ = false;
  std::vector<Scope> scopes_;
  Metrics metrics_;
};

MetricLineReader::MetricLineReader(std::vector<std::string> wanted, const std::string& pattern)
    : wanted_(std::move(wanted)) {
  std::erase(wanted_, "");
  if (pattern.empty() || wanted_.empty()) return;
  pattern_ = std::make_shared<re2::RE2>(pattern, re2::RE2::Quiet);
  if (pattern_->NumberOfCapturingGroups() < 1) {
    throw UserError("metric.pattern '{}' must be a regular expression with one group", pattern);
  }
}

Metrics MetricLineReader::read(std::string_view line) {
  Metrics metrics = Scan(*this, line).run();
  if (!pattern_) return metrics;
  std::erase_if(metrics, [&](const auto& metric) { return metric.first == wanted_.front(); });
  if (std::string group; re2::RE2::PartialMatch({line.data(), line.size()}, *pattern_, &group)) {
    if (const auto number = read_printed_value(ascii::trim_front(group)))
      metrics.emplace_back(wanted_.front(), number->value);
  }
  return metrics;
}

}  // namespace sweep
