#include <fmt/format.h>

#include "cli/commands.h"
#include "cli/engine_check.h"
#include "cli/print.h"
#include "scheduler/program.h"
#include "scheduler/search/search.h"
#include "scheduler/spec/complete.h"

namespace sweep {

int check_command(const Options& options) {
  Setup setup = Setup::begin(options.changes);
  const Spec spec = setup.parse();
  const Program program = Program::locate(spec, setup);
  for (const std::string& notice : spec.notices) print_note(notice);
  for (const std::string& notice : program.notices) print_note(notice);
  if (program.missing) print_error("warning: " + *program.missing);
  const EngineReport engine = check_engine(spec, setup, DataReading::headers);
  for (const std::string& notice : engine.notices) print_note(notice);

  const auto search = make_search(spec);
  const auto size = search->size();
  Json samples = Json::array();
  std::string listing;
  for (TrialId id = 1; id <= std::min<std::int64_t>(options.samples, spec.run_cap.value_or(options.samples)); ++id) {
    const bool is_given = id <= std::ssize(spec.try_first);
    const auto params =
        is_given ? std::optional(complete_params(spec, spec.try_first[id - 1], id)) : search->suggest(id);
    if (!params) break;
    search->observe({.id = id, .params = *params});
    const std::vector<std::string> argv = program.sample_command(spec, *params, id);
    samples.push_back({{"params", *params}, {"argv", argv}});
    listing += fmt::format("\n  {}", spec.engine.is_null() ? shell_join(argv) : format_params(*params));
  }

  if (options.json) {
    print_json({{"samples", samples}, {"points", json_or_null(size)}});
    return exit_status::success;
  }
  print_line(fmt::format("{} is a valid sweep over {}{}.{}{}", setup.file_name,
                         count_of(std::ssize(spec.space.dimensions()), "parameter"),
                         size ? fmt::format(", with {}", count_of(*size, "point")) : "",
                         listing.empty() ? "" : " Sample trials:", listing));
  if (!engine.summary.empty()) print_line("\n" + engine.summary);
  return exit_status::success;
}

}  // namespace sweep
