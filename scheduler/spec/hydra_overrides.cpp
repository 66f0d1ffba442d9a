#include "scheduler/spec/hydra_overrides.h"

#include <re2/re2.h>

namespace sweep {
namespace {

std::string hydra_string(std::string text) {
  static const RE2 kPlainWord(R"([A-Za-z][\w./-]*)");
  static const RE2 kKeyword("(?i)true|false|null|inf|nan");
  // Inside quotes, backslashes are special only in front of a quote.
  static const RE2 kBeforeQuote(R"((\\*)')");
  static const RE2 kAtEnd(R"((\\+)$)");
  if (RE2::FullMatch(text, kPlainWord) && !RE2::FullMatch(text, kKeyword)) return text;
  RE2::GlobalReplace(&text, kBeforeQuote, R"(\1\1\\')");
  RE2::Replace(&text, kAtEnd, R"(\1\1)");
  return "'" + text + "'";
}

std::string hydra_value(const Json& value) {
  if (value.is_string()) return hydra_string(value.get<std::string>());
  if (!value.is_structured()) return to_text(value);
  std::string text;
  for (auto item = value.begin(); item != value.end(); ++item) {
    if (item != value.begin()) text += ',';
    if (value.is_object()) {
      static const RE2 kPunctuation(R"([\\()\[\]{}:=, \t])");  // a key cannot be quoted
      std::string key = item.key();
      RE2::GlobalReplace(&key, kPunctuation, R"(\\\0)");
      text += key + ':';
    }
    text += hydra_value(*item);
  }
  return value.is_array() ? '[' + text + ']' : '{' + text + '}';
}

void add_overrides(const Json& group, const std::string& prefix, std::vector<std::string>& words) {
  for (auto item = group.begin(); item != group.end(); ++item) {
    if (item->is_object() && !item->empty()) {
      add_overrides(*item, prefix + item.key() + '.', words);
    } else {
      words.push_back(prefix + item.key() + '=' + hydra_value(*item));
    }
  }
}

}  // namespace

std::vector<std::string> hydra_overrides(const Json& params) {
  std::vector<std::string> words;
  add_overrides(params, "", words);
  return words;
}

}  // namespace sweep
