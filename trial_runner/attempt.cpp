#include "trial_runner/attempt.h"

#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>

#include "trial_runner/processes.h"
#include "trial_runner/spawn.h"
#include "trial_runner/workdir.h"

namespace sweep {
namespace {

constexpr Seconds kTimeToLeave(15);     // from a "stop" answer to SIGTERM
constexpr Seconds kTimeToTerminate(5);  // from SIGTERM to SIGKILL
constexpr Seconds kLeftoverQuiet(0.3);  // lets a `| tee` finish, once the trial itself has exited
constexpr Seconds kLeftoverTerminate(0.5);
constexpr Seconds kKillInterval(0.02);  // a process may fork between our look and our signal

void signal_tree(int signal) {
  for (const ProcessInfo& process : descendants()) ::kill(process.pid, signal);
}

double to_seconds(const timespec& time) { return static_cast<double>(time.tv_sec) + time.tv_nsec * 1e-9; }

double file_clock() {
  timespec now{};
  ::clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return to_seconds(now);
}

// Programs save just before or just after they print a step. Of steps that are equally near, the last one counts.
std::size_t nearest_index(const std::vector<double>& times, double time) {
  const auto after = std::ranges::upper_bound(times, time);
  if (after == times.begin()) return 0;
  const bool is_next_nearer = after != times.end() && *after - time <= time - after[-1];
  return static_cast<std::size_t>(after - times.begin()) - (is_next_nearer ? 0 : 1);
}

}  // namespace

Attempt::Attempt(const Tools& tools, order::Launch launch)
    : tools_(tools),
      launch_(std::move(launch)),
      step_(launch_.step),
      step_times_{file_clock()},
      time_limit_(tools.loop),
      save_interval_(tools.loop),
      next_signal_(tools.loop) {
  tools_.channel.open(*this);
  tools_.output.begin(tools_.settings, launch_, [this](Metrics metrics) {
    const bool is_watched = count_report(metrics, false);
    tools_.tell(event::Reported{.metrics = std::move(metrics)}, is_watched);
  });
  try {
    start();
  } catch (const std::exception& error) {
    ended_.cause = Cause::did_not_start;
    ended_.detail = error.what();
    end();
    return;
  }
  if (launch_.time_left) time_limit_.set(Seconds(*launch_.time_left), [this] { terminate(Cause::timed_out); });
  const auto& stall_timeout = tools_.settings.stall_timeout;
  vitals_.emplace(
      tools_.loop, launch_.gpus, stall_timeout ? std::optional(Seconds(*stall_timeout)) : std::nullopt,
      Vitals::Probes{tools_.nvml, [this] { return has_shown_life(); }, [this] { terminate(Cause::stalled); }});
}

void Attempt::start() {
  const order::Configure& settings = tools_.settings;
  if (::mkdir(launch_.trial_dir.c_str(), 0777) != 0) fs::create_directories(launch_.trial_dir);
  for (const auto& [path, contents] : launch_.files) write_file(path, contents);
  if (settings.has_private_workdir) {
    link_project(settings.workdir, launch_.trial_dir, settings.sweep_dir, settings.own_file_patterns);
  }
  const fs::path folder = settings.has_private_workdir ? launch_.trial_dir : settings.workdir;
  launch_.env["PWD"] = folder;
  launch_.env["SWEEP_CHANNEL"] = tools_.channel.address();
  // Loaded first, so that GPU memory which is in use already is not put down to this trial.
  if (!launch_.gpus.empty()) tools_.nvml();
  pid_ = tools_.launcher.start(launch_);
}

Json Attempt::on_hello(bool is_lead) {
  if (!std::exchange(is_connected_, true)) {
    tools_.output.stop_reading_metrics();
    step_ = launch_.step;
    step_times_.resize(1);
    tools_.tell(event::Connected{}, true);
    start_save_interval();
  }
  // A second program of the same attempt goes on counting, unless there is a checkpoint that it would restore.
  const Step step = is_lead && !launch_.restore_dir ? step_ : launch_.step;
  return {{"trial", launch_.trial},
          {"repeat", launch_.repeat},
          {"seed", launch_.seed},
          {"params", launch_.params},
          {"dir", launch_.trial_dir},
          {"step", step},
          {"restore_dir", launch_.restore_dir ? Json(*launch_.restore_dir) : Json()}};
}

// Returns whether the scheduler watches for this report.
bool Attempt::count_report(const Metrics& metrics, bool can_save) {
  const order::Configure& settings = tools_.settings;
  if (!ends_step(metrics, settings.metric_names)) return false;
  ++step_;
  if (!settings.own_file_patterns.empty()) step_times_.push_back(file_clock());
  const Watch& watch = launch_.watch;
  if (step_ >= watch.from_step || (can_save && step_ >= watch.offers_from_step)) return true;
  return can_save && !settings.metric_names.empty() &&
         settings.loss_sign * *find_metric(metrics, settings.metric_names.front()) <= watch.offers_up_to_loss;
}

void Attempt::on_question(Metrics metrics, bool can_save) {
  ++questions_;
  const bool awaits_answer = count_report(metrics, can_save) || is_summoned_ || (can_save && is_save_due_);
  // The trial goes on while its report is passed along.
  if (!awaits_answer) tools_.channel.go_on();
  if (awaits_answer || !metrics.empty()) {
    tools_.tell(event::Reported{std::move(metrics), can_save, is_save_due_, awaits_answer}, awaits_answer);
  }
}

void Attempt::on_saved(bool is_whole) {
  start_save_interval();
  tools_.tell(event::Saved{is_whole}, true);
}

void Attempt::start_save_interval() {
  is_save_due_ = false;
  tools_.channel.want_attention(is_summoned_);
  if (!tools_.settings.save_interval) return;
  save_interval_.set(Seconds(*tools_.settings.save_interval), [this] {
    is_save_due_ = true;
    tools_.channel.want_attention(true);
  });
}

void Attempt::on_broken_protocol(const std::string& reason) {
  if (ended_.cause == Cause::by_itself) ended_.detail = reason;
  terminate(Cause::broke_protocol);
}

bool Attempt::has_shown_life() {
  const std::int64_t signs = questions_ + tools_.output.bytes_seen();
  return std::exchange(last_signs_of_life_, signs) != signs || tools_.channel.is_waiting_for_answer();
}

void Attempt::obey(const order::GoOn& order) {
  launch_.watch = order.watch;
  tools_.channel.go_on();
}

void Attempt::obey(const order::Save& order) {
  std::error_code shows_when_the_trial_saves;
  fs::create_directories(order.staging_dir, shows_when_the_trial_saves);
  tools_.channel.save(order.staging_dir);
}

void Attempt::obey(const order::Leave& /*order*/) {
  blame(Cause::stopped);
  tools_.channel.stop();
  if (pid_ != 0 && !is_terminating_) next_signal_.set(kTimeToLeave, [this] { terminate(Cause::stopped); });
}

void Attempt::obey(const order::Summon& order) {
  is_summoned_ = true;
  tools_.channel.want_attention(true);
  if (pid_ != 0 && !is_terminating_) {
    next_signal_.set(Seconds(order.patience), [this] { terminate(Cause::stopped); });
  }
}

void Attempt::obey(const order::Stop& order) {
  reap();  // a trial that has just finished by itself was not stopped
  if (has_ended_) return;
  if (!order.at_once) return terminate(Cause::stopped);
  blame(Cause::stopped);
  is_terminating_ = true;
  kill_after(Seconds(0));
}

void Attempt::blame(Cause cause) {
  if (pid_ != 0 && ended_.cause == Cause::by_itself) ended_.cause = cause;
}

void Attempt::terminate(Cause cause) {
  blame(cause);
  if (pid_ == 0 || std::exchange(is_terminating_, true)) return;
  signal_tree(SIGTERM);
  kill_after(kTimeToTerminate);
}

void Attempt::kill_after(Seconds grace) {
  next_signal_.set(grace, [this] {
    signal_tree(SIGKILL);
    kill_after(kKillInterval);
  });
}

void Attempt::reap() {
  bool has_trial_just_exited = false;
  while (const auto exit = tools_.launcher.next_exit()) {
    const auto [child, status, peak_rss, is_trial] = *exit;
    ended_.peak_rss = std::max(ended_.peak_rss.value_or(0), peak_rss);
    if (!is_trial) continue;
    pid_ = 0;
    has_trial_just_exited = true;
    if (WIFEXITED(status)) ended_.exit_code = WEXITSTATUS(status);
    if (WIFSIGNALED(status)) ended_.signal = WTERMSIG(status);
  }
  if (!tools_.launcher.has_processes()) return end();
  if (has_trial_just_exited) {
    next_signal_.set(is_terminating_ ? Seconds(0) : kLeftoverQuiet, [this] {
      signal_tree(SIGTERM);
      kill_after(kLeftoverTerminate);
    });
  }
}

void Attempt::end() {
  has_ended_ = true;
  ended_.last_errors = tools_.output.end();
  tools_.channel.close();
  ended_.seconds = Seconds(std::chrono::steady_clock::now() - started_).count();
  if (vitals_) {
    ended_.peak_rss = std::max(ended_.peak_rss.value_or(0), vitals_->peak_rss());
    ended_.peak_gpu_memory = vitals_->peak_gpu_memory();
  }
  try {
    if (tools_.settings.has_private_workdir) unlink_project(tools_.settings.workdir, launch_.trial_dir);
    find_own_files();
  } catch (const std::system_error&) {
    ended_.own_files.clear();  // the trial has made its folder unreadable; whatever is in it stays there
  }
  tools_.tell(ended_, true);
}

void Attempt::find_own_files() {
  if (tools_.settings.own_file_patterns.empty()) return;
  for (const fs::path& path : match_files(launch_.trial_dir, tools_.settings.own_file_patterns)) {
    struct stat file{};
    if (::stat((launch_.trial_dir / path).c_str(), &file) != 0) continue;
    ended_.own_files[path] = launch_.step + static_cast<Step>(nearest_index(step_times_, to_seconds(file.st_mtim)));
  }
}

}  // namespace sweep
