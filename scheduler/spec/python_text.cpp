#include "scheduler/spec/python_text.h"

#include <fmt/core.h>

#include "scheduler/spec/values.h"

namespace sweep {
namespace {

enum class Syntax { python, json };

void append_python_string(std::string& out, const std::string& text) {
  const char quote = text.find('\'') != std::string::npos && text.find('"') == std::string::npos ? '"' : '\'';
  out += quote;
  for (const char c : text) {
    if (c == quote || c == '\\') {
      out += {'\\', c};
    } else if (c == '\n' || c == '\r' || c == '\t') {
      out += c == '\n' ? "\\n" : c == '\r' ? "\\r" : "\\t";
    } else if (static_cast<unsigned char>(c) < ' ' || c == 0x7f) {
      out += fmt::format("\\x{:02x}", static_cast<int>(c));
    } else {
      out += c;
    }
  }
  out += quote;
}

void append_literal(std::string& out, const Json& value, Syntax syntax) {
  if (value.is_number_float()) {
    // fmt and Python agree on the shortest digits, and on where exponents start.
    const auto number = value.get<double>();
    out += is_whole(number) ? std::to_string(static_cast<std::int64_t>(number)) : fmt::format("{}", number);
  } else if (value.is_structured()) {
    out += value.is_array() ? '[' : '{';
    for (auto item = value.begin(); item != value.end(); ++item) {
      if (item != value.begin()) out += ", ";
      if (value.is_object()) {
        append_literal(out, item.key(), syntax);
        out += ": ";
      }
      append_literal(out, *item, syntax);
    }
    out += value.is_array() ? ']' : '}';
  } else if (syntax == Syntax::json || value.is_number()) {
    out += value.dump(-1, ' ', true, Json::error_handler_t::replace);
  } else if (value.is_string()) {
    append_python_string(out, value.get_ref<const std::string&>());
  } else {
    out += value.is_null() ? "None" : value.get<bool>() ? "True" : "False";
  }
}

}  // namespace

std::string python_text(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  std::string text;
  append_literal(text, value, Syntax::python);
  return text;
}

std::string args_json(const Json& params) {
  std::string text;
  append_literal(text, params, Syntax::json);
  return text;
}

}  // namespace sweep
