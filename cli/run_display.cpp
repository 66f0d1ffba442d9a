#include "cli/run_display.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

#include "cli/print.h"

namespace sweep {
namespace {

bool can_redraw() {
  const char* terminal = std::getenv("TERM");
  return ::isatty(STDOUT_FILENO) == 1 && (terminal == nullptr || terminal != std::string_view("dumb"));
}

// A line that wraps cannot be erased.
std::string fit_to_terminal(std::string line) {
  winsize size{};
  ::ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
  std::size_t length = std::min<std::size_t>(line.size(), (size.ws_col > 0 ? size.ws_col : 80) - 1);
  while (length > 0 && (line[length] & 0xc0) == 0x80) --length;
  return line.erase(length);
}

}  // namespace

RunDisplay::RunDisplay(const Spec& spec)
    : metric_(spec.metrics.empty() ? "" : spec.metrics.front().name), is_terminal_(can_redraw()) {}

RunDisplay::~RunDisplay() { erase_progress(); }

void RunDisplay::erase_progress() {
  if (!std::exchange(drawn_, "").empty()) std::fputs("\r\x1b[K", stdout);
}

void RunDisplay::notice(const std::string& text) {
  erase_progress();
  print_note(text);
}

void RunDisplay::trial_finished(const TrialRecord& trial, const Overview& overview) {
  std::string line =
      fmt::format("trial {} {} after {}", trial.id, name_of(trial.state), format_duration(Seconds(trial.seconds)));
  if (trial.result.score) line += fmt::format(", {} {}", metric_, format_score(trial.result.score));
  if (trial.state == TrialState::pruned) line += fmt::format(", {}", count_of(trial.result.steps, "step"));
  line += fmt::format(" ({})", format_params(trial.params));
  if (!trial.error.empty()) line += ": " + first_line(trial.error);
  erase_progress();
  print_line(is_terminal_ ? line : fmt::format("{} | {}", line, format_progress(overview, metric_)));
}

void RunDisplay::refresh(const Overview& overview) {
  if (std::string line = is_terminal_ ? fit_to_terminal(printable(format_progress(overview, metric_))) : "";
      line != drawn_) {
    erase_progress();
    drawn_ = std::move(line);
    std::fputs(drawn_.c_str(), stdout);
  }
  std::fflush(stdout);
}

}  // namespace sweep
