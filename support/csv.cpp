#include "support/csv.h"

#include <boost/algorithm/string/replace.hpp>

namespace sweep {
namespace {

std::string csv_cell(const Json& value) {
  if (value.is_null()) return "";
  std::string text = value.is_string() ? value.get<std::string>() : to_text(value);
  if (value.is_string() && text.find_first_of("=+-@\t\r") == 0) text.insert(0, "'");
  // Semicolons and tabs divide cells in some locales.
  if (text.find_first_of(",;\"\t\r\n") == std::string::npos) return text;
  return '"' + boost::replace_all_copy(text, "\"", "\"\"") + '"';
}

}  // namespace

std::string csv_line(const std::vector<Json>& cells) {
  std::string line;
  for (const Json& cell : cells) line += (&cell == cells.data() ? "" : ",") + csv_cell(cell);
  // Readers skip an empty line.
  return (line.empty() ? "\"\"" : line) + "\n";
}

}  // namespace sweep
