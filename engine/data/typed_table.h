#pragma once

#include <optional>
#include <vector>

#include "engine/data/csv_file.h"

namespace sweep::engine {

// The columns of a CSV file that a model uses, in the model's order, and the way that the file writes numbers.
class TypedTable {
 public:
  // Without `decimal`, the cells tell the decimal mark; failing them, `usual_decimal` does.
  TypedTable(CsvTable table, std::vector<std::size_t> columns, std::optional<char> decimal,
             std::optional<char> usual_decimal);

  std::size_t rows() const { return table_.rows(); }
  std::size_t columns() const { return columns_.size(); }
  char decimal() const { return decimal_; }
  const std::string& name(std::size_t column) const { return table_.columns[columns_[column]].name; }
  std::string_view text(std::size_t row, std::size_t column) const { return table_.columns[columns_[column]][row]; }

  // Whether at least half of the filled cells are numbers. The rest are then mistakes.
  bool holds_numbers(std::size_t column) const;
  // Nothing for a missing value; text is a mistake.
  std::optional<double> number(std::size_t row, std::size_t column) const;

  ConfigError mistake(std::size_t row, std::size_t column, std::string_view problem) const {
    return table_.mistake(row, columns_[column], problem);
  }

 private:
  char find_decimal(std::optional<char> usual_decimal) const;

  CsvTable table_;
  std::vector<std::size_t> columns_;
  char decimal_;
};

}  // namespace sweep::engine
