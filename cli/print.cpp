#include "cli/print.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdio>

#include "support/error.h"

namespace sweep {
namespace {

// Failure is ignored: a sweep must outlive its terminal.
void put_line(std::FILE* stream, std::string_view text) {
  const std::string line = printable(text) + '\n';
  std::fwrite(line.data(), 1, line.size(), stream);
}

std::size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xc0) != 0x80; });
}

std::string on_one_line(std::string_view text) {
  std::string line = printable(text);
  std::ranges::replace_if(line, [](char c) { return c == '\n' || c == '\t'; }, ' ');
  return line;
}

template <typename Visit>
void each_leaf(const Json& params, const std::string& prefix, const Visit& visit) {
  for (const auto& [name, value] : params.items()) {
    value.is_object() && !value.empty() ? each_leaf(value, prefix + name + ".", visit) : visit(prefix + name, value);
  }
}

std::string plain_text(const Json& value) { return value.is_string() ? value.get<std::string>() : to_text(value); }

}  // namespace

void print_line(std::string_view text) { put_line(stdout, text); }

void print_error(std::string_view text) {
  std::fflush(stdout);
  put_line(stderr, text);
}

void print_note(const std::string& text) { print_error("note: " + text); }

void print_data(std::string_view bytes) {
  if (std::fwrite(bytes.data(), 1, bytes.size(), stdout) != bytes.size() || std::fflush(stdout) != 0) {
    throw_errno("cannot write the output");
  }
}

void print_json(const Json& value) { print_data(value.dump(2, ' ', false, Json::error_handler_t::replace) + '\n'); }

std::string format_table(const Table& rows, std::string_view indent) {
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], width_of(on_one_line(row[i])));
  }
  std::string text;
  for (const auto& row : rows) {
    std::string line(indent);
    for (std::size_t i = 0; i < row.size(); ++i) {
      const std::string cell = on_one_line(row[i]);
      line += cell + std::string(widths[i] - width_of(cell) + 2, ' ');
    }
    text += (&row == rows.data() ? "" : "\n") + line.erase(line.find_last_not_of(' ') + 1);
  }
  return text;
}

std::string format_score(std::optional<double> score) { return score ? fmt::format("{:.6g}", *score) : "-"; }

std::string format_params(const Json& params) {
  std::string text;
  each_leaf(params, "", [&](const std::string& name, const Json& value) {
    const std::string shown = value.is_number_float() ? fmt::format("{:.4g}", value.get<double>()) : plain_text(value);
    text += fmt::format("{}{}={}", text.empty() ? "" : " ", name, shown);
  });
  return on_one_line(text);
}

Table param_rows(const Json& params) {
  Table rows;
  each_leaf(params, "", [&](const std::string& name, const Json& value) { rows.push_back({name, plain_text(value)}); });
  return rows;
}

std::string format_counts(const Overview& overview) {
  using enum TrialState;
  std::vector<std::string> parts;
  for (const TrialState state : {completed, pruned, failed, cancelled, running, paused, queued}) {
    const bool is_orphaned = state == running && overview.state != "running";
    if (overview.count(state) > 0) {
      parts.push_back(fmt::format("{} {}", overview.count(state), is_orphaned ? "interrupted" : name_of(state)));
    }
  }
  return parts.empty() ? "no trials" : fmt::format("{}", fmt::join(parts, ", "));
}

std::string format_progress(const Overview& overview, const std::string& metric) {
  std::string text =
      fmt::format("{}{} done", overview.finished(), overview.total() ? fmt::format("/{}", *overview.total()) : "");
  for (const TrialState state : {TrialState::failed, TrialState::running, TrialState::paused}) {
    if (overview.count(state) > 0) text += fmt::format(", {} {}", overview.count(state), name_of(state));
  }
  if (const auto leader = overview.leader) {
    text += fmt::format(" | best {} {} (trial {})", metric, format_score(leader->first), leader->second);
  }
  if (const auto left = overview.time_left()) text += fmt::format(" | {} left", format_duration(*left));
  return text;
}

std::string first_line(const std::string& text) { return text.substr(0, text.find('\n')); }

}  // namespace sweep
