#include "trial_runner/launcher.h"

#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>

#include "support/error.h"
#include "support/sockets.h"
#include "trial_runner/spawn.h"

namespace sweep {
namespace {

bool is_own_child(pid_t pid) {
  siginfo_t unused{};
  return ::waitid(P_PID, pid, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
}

}  // namespace

Launcher::Launcher(EventLoop& loop, const order::Configure& settings, const TrialOutput& output,
                   std::function<void(const event::Started&)> on_started, std::function<void()> on_news)
    : loop_(loop),
      settings_(settings),
      output_(output),
      on_started_(std::move(on_started)),
      on_news_(std::move(on_news)) {}

pid_t Launcher::start(const order::Launch& launch) {
  if (!why_fresh_.empty()) return start_fresh(launch, why_fresh_);
  next_exit();  // the interpreter may have been killed just now
  auto found = PythonCommand::of(launch, settings_);
  if (const auto* reason = std::get_if<std::string>(&found)) {
    dismiss_interpreter();
    return start_fresh(launch, why_fresh_ = *reason);
  }
  const auto& command = std::get<PythonCommand>(found);
  if (const std::string misfit = interpreter_ ? interpreter_->command.difference_from(command) : ""; !misfit.empty()) {
    // A new interpreter pays only if what changed then stays the same.
    if (!last_misfit_ || !last_misfit_->difference_from(command).empty()) {
      last_misfit_ = command;
      return start_fresh(launch, misfit);
    }
    dismiss_interpreter();
  }
  last_misfit_.reset();
  if (!interpreter_) start_interpreter(command);
  interpreter_->bystander.reset();
  trial_ = interpreter_->pid;
  send_all(interpreter_->link->fd(), command.launch_message());  // its death shows as the trial's
  on_started_({trial_});
  return trial_;
}

pid_t Launcher::start_fresh(const order::Launch& launch, const std::string& reason) {
  trial_ = spawn({launch.argv, launch.env, launch.env.at("PWD"), output_.output_end(), output_.errors_end()});
  announce({{"start", "fresh"}, {"modules", Json::array()}, {"reason", reason}});
  return trial_;
}

void Launcher::start_interpreter(const PythonCommand& command) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw_errno("cannot create a socket");
  Descriptor ours(ends[0]);
  const Descriptor theirs(ends[1]);
  const pid_t pid = spawn({command.preloading_argv(settings_, why_not_to_fork_), command.env, settings_.workdir,
                           output_.output_end(), output_.errors_end(), theirs.get()});
  interpreter_.emplace();
  interpreter_->pid = pid;
  interpreter_->command = command;
  interpreter_->link.emplace(loop_, std::move(ours), on_news_);
  interpreter_->bystander.emplace(pid);
}

// Its process group holds it and the fork that it keeps ready. A trial leaves that group as it starts.
void Launcher::dismiss_interpreter() {
  if (!interpreter_) return;
  ::kill(-interpreter_->pid, SIGKILL);
  while (::waitpid(-interpreter_->pid, nullptr, 0) > 0) {
  }
  interpreter_.reset();
}

std::optional<Launcher::Exit> Launcher::next_exit() {
  while (true) {
    int status = 0;
    rusage usage{};
    const pid_t child = ::wait4(-1, &status, WNOHANG, &usage);
    has_children_ = child >= 0;
    // After the wait, so that all which a dead interpreter said is known before its death is.
    receive();
    if (child <= 0) return std::exchange(relayed_exit_, std::nullopt);

    const Exit exit{child, status, usage.ru_maxrss * 1024, child == trial_};
    if (exit.is_trial) trial_ = 0;
    if (!interpreter_ || child != interpreter_->pid) return exit;
    dismiss_interpreter();
    if (exit.is_trial) return exit;
    // Its fork is now our child, unless it had just collected that, and the status has died with it.
    if (trial_ != 0 && !is_own_child(trial_)) relayed_exit_ = Exit{std::exchange(trial_, 0), SIGKILL, 0, true};
  }
}

bool Launcher::has_processes() const {
  if (trial_ != 0) return true;
  // A subreaper without children has no descendants at all. The interpreter is none, so a fork's orphans come to us.
  return has_children_ && (!interpreter_ || has_child_besides(interpreter_->pid));
}

void Launcher::receive() {
  if (!interpreter_ || !interpreter_->link) return;
  if (!receive_some(interpreter_->link->fd(), interpreter_->received)) interpreter_->link.reset();
  for (std::size_t end = 0; interpreter_ && (end = interpreter_->received.find('\n')) != std::string::npos;) {
    const Json message = Json::parse(interpreter_->received.substr(0, end));
    interpreter_->received.erase(0, end + 1);
    act_on(message);
  }
}

void Launcher::act_on(const Json& message) {
  if (message.contains("status")) {
    relayed_exit_ = Exit{std::exchange(trial_, 0), message.at("status"), message.at("peak_rss"), true};
    return;
  }
  const std::string start = message.at("start");
  const std::string reason = message.at("reason");
  if (start == "forked") {
    trial_ = message.at("pid");
    interpreter_->bystander.emplace(interpreter_->pid, trial_);
  } else {
    // The interpreter is now the trial, or has run a fresh one in its place.
    const PythonCommand command = std::move(interpreter_->command);
    interpreter_.reset();
    if (start == "fresh" && message.value("is_lasting", true)) why_fresh_ = reason;
    if (start == "ahead") {
      why_not_to_fork_ = reason;
      try {
        start_interpreter(command);
      } catch (const std::exception&) {
        interpreter_.reset();  // the next launch tries again, and has a trial to report the error on
      }
    }
  }
  announce({{"start", start}, {"modules", message.value("modules", Json::array())}, {"reason", reason}});
}

void Launcher::announce(const Json& how) { on_started_({trial_, how == announced_ ? Json() : announced_ = how}); }

}  // namespace sweep
