#include <re2/re2.h>

#include <charconv>
#include <cmath>

#include "scheduler/spec/yaml.h"

namespace sweep {
namespace {

constexpr std::string_view kYesNoWords = " yes Yes YES on On ON no No NO off Off OFF ";

bool is_among(std::string_view words, const std::string& text) {
  return text.size() <= 5 && text.find(' ') == std::string::npos && words.find(' ' + text + ' ') != std::string::npos;
}

// A number that does not fit stays text: it is then more likely a name or a hash than a quantity.
MaybeValue yaml_integer(std::string_view digits, int base, bool is_negative) {
  std::uint64_t size = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), size, base);
  if (error != std::errc() || end != digits.end()) return std::nullopt;
  if (size <= static_cast<std::uint64_t>(std::numeric_limits<std::int64_t>::max())) {
    return Json(static_cast<std::int64_t>(size) * (is_negative ? -1 : 1));
  }
  return is_negative ? std::nullopt : MaybeValue(Json(size));
}

MaybeValue yaml_number(std::string text) {
  const bool is_negative = text.starts_with('-');
  if (is_negative || text.starts_with('+')) text.erase(0, 1);
  if (text.empty() || (text[0] != '.' && (text[0] < '0' || text[0] > '9'))) return std::nullopt;
  std::erase(text, '_');
  if (text.starts_with("0x")) return yaml_integer(text.substr(2), 16, is_negative);
  if (text.starts_with("0b")) return yaml_integer(text.substr(2), 2, is_negative);
  if (text.find_first_not_of("0123456789") == std::string::npos) {
    return yaml_integer(text, text[0] == '0' ? 8 : 10, is_negative);
  }
  if (text.find(':') != std::string::npos) {
    std::int64_t first = 0;
    std::string second;
    std::string third;
    if (!RE2::FullMatch(text, R"(([1-9]\d{0,9}):([0-5]?\d)(?::([0-5]?\d))?)", &first, &second, &third)) return {};
    const std::int64_t pair = first * 60 + std::stoi(second);
    return Json((third.empty() ? pair : pair * 60 + std::stoi(third)) * (is_negative ? -1 : 1));
  }
  double number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return Json(is_negative ? -number : number);
}

Json scalar_with_notice(const YamlNode& node, Notices& notices) {
  const std::string digits = node.text.substr(node.text.find_first_of("+-") == 0 ? 1 : 0);
  if (node.value.is_number_float() && !std::isfinite(node.value.get<double>())) {
    std::string word = fmt::format("{}", node.value.get<double>());
    notices.add(node.where, "JSON has no {}: trials get the text '{}'", node.text, word);
    return word;
  }
  if (node.text.starts_with("\u00a0") || node.text.starts_with("\u201c") || node.text.starts_with("\u2018")) {
    notices.add(node.where, "'{}' starts with a curly quote or a no-break space, which is part of the text", node.text);
  }
  const bool is_octal = digits.size() > 1 && digits[0] == '0';
  const bool is_odd_integer = node.value.is_number_integer() && (is_octal || digits.find(':') != std::string::npos);
  if (is_odd_integer || (node.value.is_boolean() && is_among(kYesNoWords, node.text))) {
    notices.add(node.where, "YAML reads {} as {}; put it in quotes to keep the text", node.text, to_text(node.value));
  }
  return node.value;
}

}  // namespace

Json plain_scalar(const std::string& text) {
  if (is_among(" true True TRUE yes Yes YES on On ON ", text)) return true;
  if (is_among(" false False FALSE no No NO off Off OFF ", text)) return false;
  if (is_among(" .inf .Inf .INF +.inf +.Inf +.INF ", text)) return std::numeric_limits<double>::infinity();
  if (is_among(" -.inf -.Inf -.INF ", text)) return -std::numeric_limits<double>::infinity();
  if (is_among(" .nan .NaN .NAN ", text)) return std::numeric_limits<double>::quiet_NaN();
  MaybeValue number = yaml_number(text);
  return number ? std::move(*number) : Json(text);
}

Json YamlNode::to_json(Notices& notices) const {
  if (is_scalar()) return scalar_with_notice(*this, notices);
  Json result = is_list() ? Json::array() : Json::object();
  for (const YamlNode& item : items) {
    if (is_list()) {
      result.push_back(item.to_json(notices));
    } else {
      result[item.key] = item.to_json(notices);
    }
  }
  return result;
}

}  // namespace sweep
