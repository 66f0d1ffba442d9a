#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/print.h"
#include "scheduler/optuna_study.h"
#include "support/error.h"

namespace sweep {
namespace {

// "{min: 1, max: 8}", with the keys in the order in which people write them.
std::string flow_map(const Json& map, std::initializer_list<const char*> keys) {
  std::string text;
  for (const char* key : keys) {
    if (map.contains(key)) text += fmt::format("{}{}: {}", text.empty() ? "" : ", ", key, to_text(map.at(key)));
  }
  return '{' + text + '}';
}

std::string file_for_study(const OptunaStudy& study, const fs::path& results) {
  std::string text = "program: train.py  # name your script\n";
  text += study.metrics.size() == 1 ? "metric:" : "metrics:";
  for (std::size_t i = 0; i < study.metrics.size(); ++i) {
    Json metric = study.metrics[i];
    const bool lacks_name = metric.emplace("name", i == 0 ? "value" : fmt::format("value_{}", i)).second;
    text += fmt::format("{}{}{}", study.metrics.size() == 1 ? " " : "\n  - ", flow_map(metric, {"name", "goal"}),
                        lacks_name ? "  # name it as the script reports it" : "");
  }
  text += "\nparameters:\n";
  for (auto item = study.parameters.begin(); item != study.parameters.end(); ++item) {
    const bool is_conditional =
        std::ranges::any_of(study.trials, [&](const Json& trial) { return !trial.at("params").contains(item.key()); });
    text += fmt::format("  {}: {}{}\n", to_text(item.key()),
                        flow_map(*item, {"value", "values", "min", "max", "log", "step"}),
                        is_conditional ? "  # some trials lack it: add a `when`" : "");
  }
  return text + fmt::format("warm_start: {}\nrun_cap: 50\n", to_text(results.string()));
}

}  // namespace

int import_command(const Options& options) {
  constexpr std::string_view kScheme = "sqlite:///";
  const std::string given = options.changes.file.value_or("").string();
  const fs::path file = given.substr(given.starts_with(kScheme) ? kScheme.size() : 0);
  const OptunaStudy study = OptunaStudy::read(file, options.study);
  if (study.trials.empty()) throw UserError("the study '{}' has no completed trial", printable(study.name));

  const fs::path results = options.output.empty() ? file.stem().string() + "-trials.json" : options.output;
  if (fs::exists(results)) throw UserError("{} exists; remove it, or name another with --output", results.string());
  write_file(results, to_text({{"metrics", study.metrics}, {"trials", study.trials}}) + '\n');
  print_note(fmt::format("wrote {} of '{}' to {}; left out {} pruned, failed, unfinished or infinite",
                         count_of(std::ssize(study.trials), "trial"), printable(study.name), results.string(),
                         study.trials_left_out));
  print_data(file_for_study(study, results));
  return exit_status::success;
}

}  // namespace sweep
