#include "cli/completion.h"

#include <fmt/ranges.h>

#include <CLI/CLI.hpp>
#include <algorithm>

#include "cli/commands.h"
#include "cli/print.h"
#include "embedded/shell_scripts.h"
#include "support/error.h"

namespace sweep {
namespace {

std::vector<std::string> shell_names() {
  std::vector<std::string> names;
  for (const auto& [file, script] : embedded::shell_scripts) names.emplace_back(file.substr(file.find('.') + 1));
  return names;
}

}  // namespace

std::string completions(const CLI::App& app, std::span<const std::string> words) {
  if (words.empty()) return "";
  const std::string& typed = words.back();
  const auto before = words.first(words.size() - 1);
  std::string offers;
  const auto offer = [&](const std::string& word, const std::string& help) {
    if (word.starts_with(typed)) offers += fmt::format("{}\t{}\n", word, help);
  };

  const CLI::App* command = before.empty() ? &app : nullptr;
  for (const CLI::App* one : app.get_subcommands({})) {
    if (before.empty()) {
      offer(one->get_name(), one->get_description());
    } else if (one->get_name() == before.front()) {
      command = one;
    }
  }
  if (command == nullptr || std::ranges::count(before, "--") > 0) return "";
  if (typed.starts_with('-')) {
    for (const CLI::Option* option : command->get_options()) {
      for (const std::string& name : option->get_lnames()) offer("--" + name, option->get_description());
    }
  } else if (command->get_name() == "completion") {
    for (const std::string& shell : shell_names()) offer(shell, "");
  }
  return offers;
}

int completion_command(const Options& options) {
  const std::vector<std::string> shells = shell_names();
  const auto found = options.words.size() == 1 ? std::ranges::find(shells, options.words.front()) : shells.end();
  if (found == shells.end()) throw UserError("name one of these shells: {}", fmt::join(shells, ", "));
  print_data(embedded::shell_scripts[found - shells.begin()].second);
  return exit_status::success;
}

}  // namespace sweep
