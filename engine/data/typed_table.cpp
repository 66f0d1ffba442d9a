#include "engine/data/typed_table.h"

#include "engine/data/cell_number.h"

namespace sweep::engine {

TypedTable::TypedTable(CsvTable table, std::vector<std::size_t> columns, std::optional<char> decimal,
                       std::optional<char> usual_decimal)
    : table_(std::move(table)),
      columns_(std::move(columns)),
      decimal_(decimal ? *decimal : find_decimal(usual_decimal)) {}

char TypedTable::find_decimal(std::optional<char> usual_decimal) const {
  std::int64_t point_votes = 0;
  std::int64_t comma_votes = 0;
  std::optional<std::pair<std::size_t, std::size_t>> doubtful;
  for (std::size_t column = 0; column < columns(); ++column) {
    for (std::size_t row = 0; row < rows(); ++row) {
      const std::string_view cell = text(row, column);
      if (cell.find_first_of(".,") == std::string_view::npos) continue;
      const bool with_point = parse_cell_number(cell, '.').has_value();
      const bool with_comma = parse_cell_number(cell, ',').has_value();
      point_votes += with_point && !with_comma ? 1 : 0;
      comma_votes += with_comma && !with_point ? 1 : 0;
      // Only files with semicolons come from places where 1.234 is over a thousand.
      const bool is_plain = table_.delimiter != ';' && cell.find(',') == std::string_view::npos;
      if (with_point && with_comma && !is_plain && !doubtful) doubtful = {row, column};
    }
  }
  if (point_votes + comma_votes > 0) return comma_votes > point_votes ? ',' : '.';
  if (!doubtful) return '.';
  if (usual_decimal) return *usual_decimal;
  const auto [row, column] = *doubtful;
  const std::string_view cell = text(row, column);
  throw mistake(row, column,
                fmt::format("'{}' may be {} or {}; say which with `decimal: point` or `decimal: comma` under `data`",
                            cell, *parse_cell_number(cell, '.'), *parse_cell_number(cell, ',')));
}

bool TypedTable::holds_numbers(std::size_t column) const {
  std::size_t numbers = 0;
  std::size_t words = 0;
  for (std::size_t row = 0; row < rows(); ++row) {
    const std::string_view cell = text(row, column);
    if (parse_cell_number(cell, decimal_) || parse_cell_number(cell, decimal_ == '.' ? ',' : '.')) {
      ++numbers;
    } else if (!is_missing_cell(cell)) {
      ++words;
    }
  }
  return numbers > 0 && numbers >= words;
}

std::optional<double> TypedTable::number(std::size_t row, std::size_t column) const {
  const std::string_view cell = text(row, column);
  const std::optional<double> value = parse_cell_number(cell, decimal_);
  if (value || is_missing_cell(cell)) return value;
  throw mistake(row, column,
                fmt::format("'{}' is not a number with a decimal {}, as the column's other values are; correct it, or "
                            "list the column under `text` or `ignore`",
                            cell, decimal_ == '.' ? "point" : "comma"));
}

}  // namespace sweep::engine
