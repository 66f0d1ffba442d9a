#include "engine/data/tables.h"

#include <utf8proc.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <set>

#include "engine/data/cell_number.h"
#include "engine/data/typed_table.h"
#include "support/text.h"

namespace sweep::engine {
namespace {

struct TableRow {
  const TypedTable* table;
  std::size_t index;

  std::string_view text(std::size_t column) const { return table->text(index, column); }
  std::optional<double> number(std::size_t column) const { return table->number(index, column); }
  ConfigError mistake(std::size_t column, std::string_view problem) const {
    return table->mistake(index, column, problem);
  }
};

// The same for texts that differ only in letter case, spaces, a final period or the way that Unicode writes them.
std::string spelling_key(std::string_view text) {
  const std::string terminated(text);
  const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> folded(
      utf8proc_NFKC_Casefold(reinterpret_cast<const utf8proc_uint8_t*>(terminated.c_str())), std::free);
  std::string key = folded ? reinterpret_cast<const char*>(folded.get()) : terminated;
  std::erase_if(key, [](unsigned char c) { return c <= ' '; });
  if (key.size() > 1 && key.ends_with('.')) key.pop_back();
  return key;
}

// "yes" and "Yes" are most likely one value, but "aa" and "Aa" may be two.
void refuse_second_spellings(const TypedTable& table, std::size_t column) {
  std::set<std::string_view> seen;
  std::map<std::string, std::string_view> first_spellings;
  for (std::size_t row = 0; row < table.rows(); ++row) {
    const std::string_view cell = table.text(row, column);
    if (!seen.insert(cell).second) continue;
    const auto [first, is_new] = first_spellings.emplace(spelling_key(cell), cell);
    if (is_new) continue;
    throw table.mistake(
        row, column,
        fmt::format("'{}' differs from an earlier '{}' only in case, spaces, a period or the form of its "
                    "characters; write them alike, or list the column under `text` to keep them apart",
                    cell, first->second));
  }
}

std::vector<TableRow> rows_of(const TypedTable& table) {
  std::vector<TableRow> rows;
  rows.reserve(table.rows());
  for (std::size_t index = 0; index < table.rows(); ++index) rows.push_back({&table, index});
  return rows;
}

std::vector<std::size_t> find_columns(const CsvTable& table, const std::vector<std::string>& names,
                                      const std::string& pointer) {
  std::vector<std::size_t> columns;
  columns.reserve(names.size());
  for (const std::string& name : names) columns.push_back(table.find(name, pointer));
  return columns;
}

// A spreadsheet's sums under the data would otherwise be trained on.
void refuse_total_row(const CsvTable& table) {
  const CsvColumn& first = table.columns.front();
  const std::size_t last = table.rows() - 1;
  const std::set<std::string> marks{"total", "totals", "total:", "sum", "grandtotal"};
  if (!marks.contains(spelling_key(first[last]))) return;
  for (std::size_t row = 0; row < last; ++row) {
    if (first[row] == first[last]) return;
  }
  throw table.mistake(last, 0, fmt::format("'{}' marks a row of sums, which is not data; delete the row", first[last]));
}

// The training table's input columns, then its target columns, and which of them the user has declared to be text.
struct ChosenColumns {
  std::vector<std::size_t> indices;
  std::vector<std::string> names;
  std::vector<bool> declared_text;
  std::size_t inputs = 0;
};

ChosenColumns choose_columns(const CsvTable& table, const DataOptions& options) {
  const std::vector<std::size_t> targets = find_columns(table, options.targets, "/data/target");
  const std::vector<std::size_t> ignored = find_columns(table, options.ignored, "/data/ignore");
  const std::vector<std::size_t> text = find_columns(table, options.text, "/data/text");
  ChosenColumns chosen;
  for (std::size_t index = 0; index < table.columns.size(); ++index) {
    const CsvColumn& column = table.columns[index];
    if (column.is_blank() || std::ranges::count(targets, index) + std::ranges::count(ignored, index) > 0) continue;
    // pandas and R write row numbers in a first column without a name.
    if (index == 0 && (column.name.empty() || column.name == "Unnamed: 0")) continue;
    if (column.name.empty()) throw table.mistake(0, index, "the column has values but no name in the header");
    chosen.indices.push_back(index);
  }
  chosen.inputs = chosen.indices.size();
  if (chosen.inputs == 0)
    throw ConfigError(table.file.pointer, "{} has no column left to learn from", table.file.path.string());
  chosen.indices.insert(chosen.indices.end(), targets.begin(), targets.end());
  for (const std::size_t index : chosen.indices) {
    chosen.names.push_back(table.columns[index].name);
    chosen.declared_text.push_back(std::ranges::count(text, index) > 0);
  }
  return chosen;
}

// Read as a number, the label 007 would be predicted as 7.
bool has_padded_labels(const TypedTable& table, std::size_t column) {
  return std::ranges::any_of(rows_of(table), [&](const TableRow& row) {
    const std::string_view cell = row.text(column);
    return cell.size() > 1 && cell[0] == '0' && std::isdigit(static_cast<unsigned char>(cell[1])) != 0;
  });
}

std::vector<bool> find_number_columns(const TypedTable& table, const ChosenColumns& chosen, TargetKind targets) {
  std::vector<bool> is_number;
  for (std::size_t column = 0; column < table.columns(); ++column) {
    const bool is_target = column >= chosen.inputs;
    const bool is_label = is_target && targets == TargetKind::classes;
    const bool stays_text = chosen.declared_text[column] || (is_label && has_padded_labels(table, column));
    is_number.push_back(!stays_text && table.holds_numbers(column));
    if (is_target && targets == TargetKind::numbers && !is_number.back()) {
      throw table.mistake(0, column,
                          fmt::format("the column holds text such as '{}', but the loss needs numbers; `loss: "
                                      "cross_entropy` predicts labels",
                                      table.text(0, column)));
    }
  }
  return is_number;
}

// Without the rows that `missing: drop` leaves out. An empty cell among text inputs is a value like any other.
std::vector<TableRow> usable_rows(const TypedTable& table, const std::vector<bool>& is_number, std::size_t inputs,
                                  MissingCells missing) {
  std::vector<TableRow> rows = rows_of(table);
  std::erase_if(rows, [&](const TableRow& row) {
    for (std::size_t column = 0; column < is_number.size(); ++column) {
      const bool is_input = column < inputs;
      const bool is_missing = is_number[column] ? !row.number(column) : !is_input && row.text(column).empty();
      if (!is_missing || (is_input && missing == MissingCells::mean)) continue;
      if (missing == MissingCells::drop) return true;
      throw row.mistake(column, fmt::format("the value is missing; fill it in, or put `missing: drop`{} under `data`",
                                            is_input ? " or `missing: mean`" : ""));
    }
    return false;
  });
  if (rows.empty()) throw table.mistake(0, 0, "this row and every other has a missing value");
  return rows;
}

Json fit_number_column(std::span<const TableRow> training, std::size_t column) {
  double sum = 0;
  double count = 0;
  for (const TableRow& row : training) {
    const std::optional<double> value = row.number(column);
    sum += value.value_or(0);
    count += value ? 1 : 0;
  }
  return {{"mean", sum / std::max(count, 1.0)}};
}

Json fit_text_column(std::span<const TableRow> training, std::size_t column, bool is_declared) {
  std::set<std::string_view> values;
  for (const TableRow& row : training) values.insert(row.text(column));
  if (!is_declared && values.size() > std::clamp<std::size_t>(training.size() / 2, 20, 1000)) {
    const TableRow& example = *std::ranges::min_element(training, {}, &TableRow::index);
    throw example.mistake(column,
                          fmt::format("the column holds {} different texts such as '{}', as names, ids and dates "
                                      "do; list it under `ignore`, or under `text` to make each an input",
                                      values.size(), example.text(column)));
  }
  return {{"values", values}};
}

std::int64_t encoded_width(const Json& column) { return column.contains("values") ? std::ssize(column["values"]) : 1; }

void encode_number_column(std::span<const TableRow> rows, std::size_t column, std::optional<double> fill, float* out,
                          std::int64_t stride) {
  for (const TableRow& row : rows) {
    const std::optional<double> value = row.number(column);
    if (!value && !fill) throw row.mistake(column, "the value is missing");
    *out = value ? *value : *fill;
    out += stride;
  }
}

// Returns a notice, if there are values that training did not see. They set none of the column's inputs.
std::optional<std::string> encode_text_column(std::span<const TableRow> rows, std::size_t column,
                                              const std::vector<std::string>& values, float* out, std::int64_t stride) {
  // A spreadsheet turns true into TRUE.
  std::map<std::string, std::size_t> folded;
  for (std::size_t i = 0; i < values.size(); ++i) folded.emplace(spelling_key(values[i]), i);
  std::vector<TableRow> unseen;
  for (const TableRow& row : rows) {
    const std::string cell(row.text(column));
    if (const auto exact = std::ranges::lower_bound(values, cell); exact != values.end() && *exact == cell) {
      out[exact - values.begin()] = 1;
    } else if (const auto similar = folded.find(spelling_key(cell)); similar != folded.end()) {
      out[similar->second] = 1;
    } else {
      unseen.push_back(row);
    }
    out += stride;
  }
  if (unseen.empty()) return std::nullopt;
  const std::string problem = fmt::format("training saw no '{}', so the model gets no value here ({} of the column)",
                                          unseen.front().text(column), count_of(std::ssize(unseen), "cell"));
  return unseen.front().mistake(column, problem).what();
}

void encode_inputs(std::span<const TableRow> rows, Decoded& data) {
  data.allocate_inputs();
  auto* out = reinterpret_cast<float*>(data.inputs.get());
  const std::int64_t stride = data.shape.input_values();
  std::fill_n(out, data.rows() * stride, 0.0F);
  const bool fills = data.preprocessing.at("fill_missing");
  std::size_t column = 0;
  for (const Json& fitted : data.preprocessing.at("columns")) {
    if (!fitted.contains("values")) {
      encode_number_column(rows, column, fills ? std::optional(fitted.at("mean").get<double>()) : std::nullopt, out,
                           stride);
    } else if (auto notice = encode_text_column(rows, column, fitted["values"], out, stride)) {
      data.notices.push_back(std::move(*notice));
    }
    out += encoded_width(fitted);
    ++column;
  }
}

void set_table_targets(Decoded& data, const std::vector<TableRow>& rows, const ChosenColumns& chosen, bool is_number,
                       TargetKind kind, bool scale) {
  const std::vector<std::string> names(chosen.names.begin() + chosen.inputs, chosen.names.end());
  std::vector<double> numbers;
  std::vector<std::string> labels;
  for (const TableRow& row : rows) {
    for (std::size_t column = chosen.inputs; column < chosen.names.size(); ++column) {
      if (is_number) {
        numbers.push_back(*row.number(column));
      } else {
        labels.emplace_back(row.text(column));
      }
    }
  }
  data.preprocessing["targets"] = names;
  if (kind == TargetKind::numbers) {
    set_numbers(data, numbers, names, scale);
  } else if (is_number) {
    set_classes(data, numbers, "/data/target");
  } else {
    set_classes(data, labels, "/data/target");
  }
}

// Reads the columns that another file had.
TypedTable read_like_training(const DataFile& file, const std::vector<std::string>& names, const std::string& encoding,
                              std::optional<char> decimal, char training_decimal) {
  CsvTable table = read_csv(file, encoding, names.front(), file.pointer);
  refuse_total_row(table);
  std::vector<std::size_t> columns = find_columns(table, names, file.pointer);
  return {std::move(table), std::move(columns), decimal, training_decimal};
}

}  // namespace

Decoded decode_tables(const DataOptions& options, TargetKind targets) {
  if (targets == TargetKind::classes && options.targets.size() > 1) {
    throw ConfigError("/data/target", "data.target names {} columns, but classes come from one",
                      options.targets.size());
  }
  CsvTable cells = read_csv(options.training.inputs, options.encoding, options.targets.front(), "/data/target");
  refuse_total_row(cells);
  const ChosenColumns chosen = choose_columns(cells, options);
  const TypedTable table(std::move(cells), chosen.indices, options.decimal, std::nullopt);
  const std::vector<bool> is_number = find_number_columns(table, chosen, targets);

  Decoded data{.shape = {.input_type = InputType::float32}};
  std::vector<TableRow> rows = usable_rows(table, is_number, chosen.inputs, options.missing);
  std::optional<TypedTable> validation;
  if (options.validation) {
    validation = read_like_training(options.validation->inputs, chosen.names, options.encoding, options.decimal,
                                    table.decimal());
    const std::vector<TableRow> more = usable_rows(*validation, is_number, chosen.inputs, options.missing);
    data.shape.training_rows = std::ssize(rows);
    data.shape.validation_rows = std::ssize(more);
    rows.insert(rows.end(), more.begin(), more.end());
  } else {
    set_split_sizes(data.shape, std::ssize(rows), options);
    draw_validation_rows(data.shape, options.seed,
                         [&](std::int64_t a, std::int64_t b) { std::swap(rows[a], rows[b]); });
  }

  const std::span<const TableRow> training(rows.data(), data.shape.training_rows);
  Json columns = Json::array();
  std::vector<bool> is_one_hot;
  for (std::size_t column = 0; column < chosen.inputs; ++column) {
    columns.push_back(is_number[column] ? fit_number_column(training, column)
                                        : fit_text_column(training, column, chosen.declared_text[column]));
    columns.back()["name"] = chosen.names[column];
    is_one_hot.insert(is_one_hot.end(), encoded_width(columns.back()), !is_number[column]);
  }
  for (std::size_t column = 0; column < table.columns(); ++column) {
    if (!is_number[column] && !chosen.declared_text[column]) refuse_second_spellings(table, column);
  }
  data.preprocessing = {{"columns", columns},
                        {"encoding", options.encoding},
                        {"decimal", std::string(1, table.decimal())},
                        {"fill_missing", options.missing == MissingCells::mean}};
  set_input_shape(data, {std::ssize(is_one_hot)}, options);
  encode_inputs(rows, data);
  set_table_targets(data, rows, chosen, is_number.back(), targets, options.scale);
  fit_input_scaling(data, options.scale, is_one_hot);
  return data;
}

Decoded decode_new_table(const DataFile& file, const Json& preprocessing) {
  std::vector<std::string> names;
  for (const Json& column : preprocessing.at("columns")) names.push_back(column.at("name"));
  const TypedTable table = read_like_training(file, names, preprocessing.at("encoding"), std::nullopt,
                                              preprocessing.at("decimal").get<std::string>().front());
  Decoded data{.shape = {.input = preprocessing.at("input_shape").get<std::vector<std::int64_t>>(),
                         .input_type = InputType::float32,
                         .validation_rows = static_cast<std::int64_t>(table.rows())},
               .preprocessing = preprocessing};
  encode_inputs(rows_of(table), data);
  return data;
}

}  // namespace sweep::engine
