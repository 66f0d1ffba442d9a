// The commands that print rows: sql and export.

#include <fmt/format.h>

#include <set>

#include "cli/commands.h"
#include "cli/folders.h"
#include "cli/print.h"
#include "store/checkpoint_files.h"
#include "store/layout.h"
#include "support/csv.h"
#include "support/error.h"

namespace sweep {
namespace {

// The rows are gathered before any is printed, so that a slow reader of the output never holds a lock on the database.
std::string query_as_csv(const StoreReader& store, const std::string& sql) {
  std::string text;
  store.query(
      sql, [&](const auto& names) { text += csv_row({names.begin(), names.end()}); },
      [&](const auto& values) { text += csv_row(values); });
  return text;
}

// Written by hand, since Json would sort the columns.
std::string query_as_json(const StoreReader& store, const std::string& sql) {
  std::vector<std::string> keys;
  std::string text;
  const auto add_row = [&](const std::vector<Json>& values) {
    text += text.empty() ? "[\n  {" : ",\n  {";
    for (std::size_t i = 0; i < values.size(); ++i)
      text += fmt::format("{}{}: {}", i == 0 ? "" : ", ", keys[i], to_text(values[i]));
    text += '}';
  };
  store.query(
      sql,
      [&](const auto& names) {
        for (const std::string& name : names) keys.push_back(to_text(name));
      },
      add_row);
  return text.empty() ? "[]\n" : text + "\n]\n";
}

std::string query_as_table(const StoreReader& store, const std::string& sql) {
  Table rows;
  store.query(
      sql, [&](const auto& names) { rows.push_back(names); },
      [&](const auto& values) {
        auto& row = rows.emplace_back();
        for (const Json& value : values) row.push_back(cell_text(value));
      });
  return format_table(rows) + '\n';
}

CheckpointRecord choose_checkpoint(const StoreReader& store, const TrialRecord& trial, std::optional<Step> step) {
  std::optional<CheckpointRecord> chosen;
  std::set<Step> kept_steps;
  for (const CheckpointRecord& checkpoint : store.checkpoints(trial.id)) {
    if (checkpoint.repeat != trial.best_repeat) continue;
    kept_steps.insert(checkpoint.step);
    const Step wanted = step.value_or(trial.result.best_step.value_or(checkpoint.step));
    if (checkpoint.step == wanted && (!chosen || chosen->is_mid_step || chosen->step != wanted)) chosen = checkpoint;
  }
  if (chosen) return *chosen;
  if (kept_steps.empty()) throw UserError("trial {} has no checkpoint", trial.id);
  throw UserError("trial {} has no checkpoint of step {}; --step may be: {}", trial.id,
                  step.value_or(trial.result.best_step.value_or(0)), fmt::join(kept_steps, ", "));
}

}  // namespace

int sql_command(const Options& options) {
  const std::vector<std::string>& words = options.words;
  if (words.empty() || words.size() > 2)
    throw UserError("give one query, in quotes: sweep sql [DIR] 'SELECT * FROM results'");
  const StoreReader store(find_sweep(words.size() == 2 ? words.front() : ""));
  print_data((options.csv ? query_as_csv : options.json ? query_as_json : query_as_table)(store, words.back()));
  return exit_status::success;
}

int export_command(const Options& options) {
  const StoreReader store(find_sweep(options.dir));
  if (options.trial) {
    if (options.output.empty()) throw UserError("--trial needs --output, the folder to copy the checkpoint to");
    const CheckpointRecord checkpoint = choose_checkpoint(store, require_trial(store, *options.trial), options.step);
    export_checkpoint(store.folder(), checkpoint, options.output);
    print_line(fs::absolute(options.output).string());
    return exit_status::success;
  }
  const bool is_json = options.json || (!options.csv && options.output.ends_with(".json"));
  const std::string text = (is_json ? query_as_json : query_as_csv)(store, "SELECT * FROM results");
  std::error_code is_new;
  if (fs::equivalent(options.output, store.folder() / layout::kDatabase, is_new))
    throw UserError("{} is the sweep's own database", options.output);
  options.output.empty() ? print_data(text) : write_file(options.output, text);
  return exit_status::success;
}

}  // namespace sweep
