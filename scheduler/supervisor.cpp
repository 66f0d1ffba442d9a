#include "scheduler/supervisor.h"

#include <fmt/format.h>

#include <cmath>
#include <csignal>
#include <memory>

#include "scheduler/failure.h"
#include "store/checkpoint_files.h"
#include "store/layout.h"

namespace sweep {
namespace {

constexpr std::size_t kMostRememberedNames = 20;
constexpr int kMostKeepersLost = 5;

}  // namespace

Supervisor::Supervisor(const Context& context, TrainingId id, Placement placement)
    : context_(context), id_(id), placement_(std::move(placement)) {}

std::string Supervisor::name() const {
  return fmt::format("trial {}{}", id_.trial, context_.spec.repeats > 1 ? fmt::format(" (repeat {})", id_.repeat) : "");
}

void Supervisor::start() {
  context_.ledger.begin(id_);
  restore();
}

void Supervisor::restore() {
  const auto latest = context_.ledger.shelf().latest(id_.trial, id_.repeat);
  if (!latest) return launch(std::nullopt);
  const auto damage = std::make_shared<std::optional<std::string>>();
  context_.host.run_beside(
      [=, root = context_.ledger.store().folder()] { *damage = find_damage(root, *latest, Scrutiny::checksum); },
      [=, this](const std::exception_ptr& error) {
        if (error) return record(TrialState::failed, "", "cannot read its checkpoint: " + message_of(error));
        if (!*damage) return launch(latest);
        context_.ledger.shelf().remove(*latest);
        const auto before = context_.ledger.shelf().latest(id_.trial, id_.repeat);
        context_.host.notice(fmt::format("{}: the checkpoint of step {} is damaged ({}); going back to {}", name(),
                                         latest->step, **damage,
                                         before ? fmt::format("step {}", before->step) : "the first step"));
        restore();
      });
}

void Supervisor::launch(const std::optional<CheckpointRecord>& from) {
  Ledger& ledger = context_.ledger;
  restored_reports_ = from ? from->reports : 0;
  ledger.rewind(id_, restored_reports_);
  if (intent_ != Intent::none) {
    ended_ = event::Ended{.cause = event::Ended::Cause::stopped};
    return record_end();
  }
  saved_step_ = progress().steps();
  has_offered_save_ = from.has_value();
  double& timed_seconds = ledger.training(id_).record.timed_seconds;
  if (!from) timed_seconds = 0;

  attempt_ = context_.launches.attempt(id_.trial, id_.repeat, ledger.next_attempt_number(id_.trial), placement_);
  attempt_.first_step = progress().steps() + 1;
  order::Launch launch =
      context_.launches.launch(attempt_, ledger.unfinished().at(id_.trial).record.params, placement_);
  launch.step = progress().steps();
  launch.watch = watch();
  if (from) launch.restore_dir = ledger.store().folder() / from->path;
  if (context_.spec.timeout) launch.time_left = context_.spec.timeout->count() - timed_seconds;

  ledger.store().put_attempt(attempt_);
  ledger.commit();
  is_launched_ = true;
  context_.host.send(placement_.slot, launch);
}

void Supervisor::handle(Event event) {
  std::visit([this](const auto& kind) { on(kind); }, event);
}

void Supervisor::on(const event::Started& started) {
  attempt_.pid = started.pid;
  if (!started.preload.is_null()) context_.ledger.store().put_setting("preload", started.preload);
  context_.ledger.store().put_attempt(attempt_);
}

void Supervisor::on(const event::Connected& /*connected*/) {
  is_connected_ = true;
  reported_names_.clear();
  context_.ledger.rewind(id_, restored_reports_);
}

void Supervisor::on(const event::Reported& reported) {
  if (intent_ >= Intent::complete) {
    // Whether the signal or the next report comes first must not change the trial's record.
    if (reported.awaits_answer) return end_with(order::Leave());
    if (ends_step(reported.metrics, context_.ledger.scoring().names())) end_with(order::Stop());
    return;
  }
  has_offered_save_ = has_offered_save_ || reported.can_save;
  for (const auto& [metric, value] : reported.metrics) {
    if (progress().steps() == 0 && reported_names_.size() < kMostRememberedNames) reported_names_.insert(metric);
  }
  const bool is_step = !reported.metrics.empty() && context_.ledger.report(id_, reported.metrics);
  const bool is_donor = is_step && apply_verdict(reported.can_save && reported.awaits_answer);
  if (!reported.awaits_answer) {
    // An unchanged program that has had its full training is left to save its model and exit.
    if (intent_ == Intent::prune) end_with(order::Stop());
    return;
  }
  if (!reported.can_save || !(is_donor || is_worth_saving(reported, is_step))) {
    return answer(intent_ >= Intent::complete || (intent_ >= Intent::pause && cannot_checkpoint()));
  }
  std::string folder = fmt::format("step-{}", progress().steps());
  if (!is_step) folder += fmt::format("-part-{}", ++saves_);
  being_written_ = describe_checkpoint(folder, !is_step);
  context_.ledger.set_saving(id_, true);
  context_.host.send(placement_.slot, order::Save{staging_folder(context_.ledger.store().folder(), *being_written_)});
}

// Returns whether another trial may want to start from this step.
bool Supervisor::apply_verdict(bool can_pause) {
  using Action = Verdict::Action;
  const Verdict verdict = context_.ledger.judge(id_, can_pause);
  if (verdict.action == Action::wait) intent_ = std::max(intent_, Intent::wait_at_rung);
  if (verdict.action == Action::complete) intent_ = Intent::complete;
  if (verdict.action == Action::prune) intent_ = Intent::prune;
  if (verdict.action == Action::replace && context_.ledger.shelf().latest(verdict.donor, 0)) {
    intent_ = Intent::prune;
    replacement_ = verdict;
  }
  return verdict.wants_checkpoint;
}

bool Supervisor::is_worth_saving(const event::Reported& reported, bool is_step) const {
  const Result& result = progress().result();
  const bool gives_score = is_step && result.best_step == result.steps;
  if (gives_score && context_.ledger.scoring().sign() * *result.score <= context_.ledger.shelf().loss_to_rank()) {
    return true;
  }
  const bool is_timed = reported.is_save_due || (is_step && result.steps >= next_timed_step());
  return is_pausing() || is_timed;
}

Step Supervisor::next_timed_step() const {
  const auto every = context_.spec.checkpoints.every_steps;
  return every ? (saved_step_ / *every + 1) * *every : std::numeric_limits<Step>::max();
}

Watch Supervisor::watch() const {
  const Spec& spec = context_.spec;
  Watch watch{.offers_from_step = next_timed_step(), .offers_up_to_loss = context_.ledger.shelf().loss_to_rank()};
  if (context_.ledger.is_judged(id_) || is_pausing()) watch.from_step = 0;
  const Result& result = progress().result();
  if (result.score && spec.metrics.front().summary == Summary::best && spec.limits.empty()) {
    const double improvement = std::nextafter(spec.metrics.front().to_loss(*result.score), -INFINITY);
    watch.offers_up_to_loss = std::min(watch.offers_up_to_loss, improvement);
  }
  return watch;
}

CheckpointRecord Supervisor::describe_checkpoint(const std::string& name, bool is_mid_step) const {
  CheckpointRecord checkpoint{.trial_id = id_.trial,
                              .repeat = id_.repeat,
                              .step = progress().steps(),
                              .reports = progress().reports(),
                              .is_mid_step = is_mid_step};
  const std::vector<double>& latest = progress().latest();
  if (!is_mid_step && !latest.empty() && std::isfinite(latest.front())) checkpoint.score = latest.front();
  // No name is used twice, so a folder that waits to be deleted is never mistaken for a new one.
  const std::string suffix = attempt_.number > 1 ? fmt::format("-attempt-{}", attempt_.number) : "";
  checkpoint.path =
      layout::trial_folder(id_.trial, id_.repeat, context_.spec.repeats) / layout::kCheckpoints / (name + suffix);
  return checkpoint;
}

void Supervisor::on(const event::Saved& saved) {
  const CheckpointRecord checkpoint = *std::exchange(being_written_, std::nullopt);
  if (!saved.is_whole) return discard_staging(checkpoint);
  seal(checkpoint, [] {}, [this] { ended_ ? wrap_up() : answer(intent_ != Intent::none); });
}

void Supervisor::discard_staging(const CheckpointRecord& checkpoint) {
  context_.ledger.set_saving(id_, false);
  context_.host.run_beside(
      [staging = staging_folder(context_.ledger.store().folder(), checkpoint)] { delete_checkpoint(staging); },
      [](const std::exception_ptr&) {});
}

void Supervisor::seal(CheckpointRecord checkpoint, std::function<void()> prepare, std::function<void()> then) {
  is_sealing_ = true;
  const auto sealed = std::make_shared<CheckpointRecord>(std::move(checkpoint));
  context_.host.run_beside(
      [sealed, prepare = std::move(prepare), root = context_.ledger.store().folder()] {
        prepare();
        seal_checkpoint(root, *sealed);
      },
      [this, sealed, then = std::move(then)](const std::exception_ptr& error) {
        Ledger& ledger = context_.ledger;
        is_sealing_ = false;
        ledger.set_saving(id_, false);
        if (error) {
          if (!ended_) discard_staging(*sealed);  // a program's own files are not ours to delete
          intent_ = std::max(intent_, Intent::fail);
          fault_ = fmt::format("its checkpoint of step {} could not be kept: {}", sealed->step, message_of(error));
          return then();
        }
        if (!sealed->is_mid_step) saved_step_ = sealed->step;
        ledger.shelf().add(*sealed);
        ledger.shelf().thin(id_.trial, id_.repeat, progress().result().best_step, CheckpointShelf::Keep::with_fallback);
        if (!ended_) {
          context_.checkpoint_added();
          ledger.commit();
        }
        then();
      });
}

void Supervisor::answer(bool may_leave) {
  may_leave ? end_with(order::Leave()) : context_.host.send(placement_.slot, order::GoOn{watch()});
}

void Supervisor::end_with(const Order& order) {
  is_told_to_end_ = true;
  if (is_launched_ && !ended_) context_.host.send(placement_.slot, order);
}

bool Supervisor::cannot_checkpoint() const { return !is_connected_ || (!has_offered_save_ && progress().steps() > 0); }

void Supervisor::request(Intent intent) {
  if (is_done_) return;
  const bool has_nothing_to_wait_for = intent > Intent::hold || (intent >= Intent::pause && cannot_checkpoint());
  intent_ = std::max(intent_, intent);
  if (!is_launched_ || ended_ || is_told_to_end_) return;
  if (has_nothing_to_wait_for) return end_with(order::Stop());
  const bool may_run_on = intent_ == Intent::pause_if_saved && !(is_connected_ && has_offered_save_);
  context_.host.send(placement_.slot, order::Summon{may_run_on ? INFINITY : context_.spec.pause_timeout.count()});
}

void Supervisor::kill() {
  intent_ = std::max(intent_, Intent::pause);
  end_with(order::Stop{.at_once = true});
}

void Supervisor::on(const event::Ended& ended) {
  ended_ = ended;
  if (being_written_) discard_staging(*std::exchange(being_written_, std::nullopt));
  if (!is_sealing_) wrap_up();
}

void Supervisor::wrap_up() {
  // A program that was stopped may have been in the middle of writing its files.
  const bool has_exited_well = ended_->cause == event::Ended::Cause::by_itself && ended_->exit_code == 0;
  const bool is_scored = progress().steps() > 0 || context_.spec.metrics.empty();
  const bool has_checkpoint = context_.ledger.shelf().latest(id_.trial, id_.repeat).has_value();
  if (has_exited_well && is_scored && intent_ < Intent::prune && !has_checkpoint && !ended_->own_files.empty()) {
    return adopt_own_files();
  }
  record_end();
}

void Supervisor::adopt_own_files() {
  // The score has to be that of the model that is handed back, so it comes from a step at which a file was written.
  std::set<Step> steps;
  for (const auto& [path, step] : ended_->own_files) steps.insert(std::min(step, progress().steps()));
  if (*steps.rbegin() == 0) steps = {1};
  context_.ledger.restrict_score(id_, steps);
  const Result& result = progress().result();
  CheckpointRecord checkpoint = describe_checkpoint("files", false);
  checkpoint.step = result.best_step.value_or(result.steps);
  checkpoint.score = result.score;

  const fs::path& root = context_.ledger.store().folder();
  const auto move_files = [files = ended_->own_files, staging = staging_folder(root, checkpoint),
                           folder = root / layout::trial_folder(id_.trial, id_.repeat, context_.spec.repeats)] {
    for (const auto& [path, step] : files) {
      fs::create_directories((staging / path).parent_path());
      fs::rename(folder / path, staging / path);
    }
  };
  seal(checkpoint, move_files, [this] { record_end(); });
}

bool Supervisor::was_interrupted() const {
  if (!is_pausing()) return false;
  // What asks the scheduler to pause, such as a shutdown or a job's end, often signals the trials as well.
  const bool was_signalled = ended_->cause == event::Ended::Cause::by_itself && ended_->signal &&
                             (ended_->signal == SIGTERM || ended_->signal == SIGINT || ended_->signal == SIGHUP);
  return ended_->cause == event::Ended::Cause::stopped || was_signalled;
}

void Supervisor::record_end() {
  using Cause = event::Ended::Cause;
  Ledger& ledger = context_.ledger;
  if (intent_ == Intent::cancel) return record(TrialState::cancelled, "cancelled");
  if (intent_ == Intent::fail) return record_failure(fault_);
  if (intent_ == Intent::prune) {
    if (const auto from = ledger.shelf().latest(replacement_.donor, 0); from && ledger.is_under_run_cap()) {
      ledger.fork(*from, replacement_.params, "pbt");
    }
    return record(TrialState::pruned, "pruned");
  }
  if (intent_ == Intent::complete && ended_->cause == Cause::stopped) return record(TrialState::completed, "completed");
  if (ended_->cause == Cause::keeper_lost && ++ledger.training(id_).keepers_lost <= kMostKeepersLost) {
    context_.host.notice(fmt::format("{} was interrupted, since its keeper process was killed", name()));
    return record(TrialState::paused, "interrupted");
  }
  if (was_interrupted()) {
    const auto latest = ledger.shelf().latest(id_.trial, id_.repeat);
    if (intent_ == Intent::wait_at_rung && latest && latest->reports == progress().reports()) {
      ledger.set_hold(id_.trial, Hold::rung);
    }
    pause_note_ =
        !latest ? name() + " has no checkpoint, so it will start again from its first step"
                : fmt::format("{} will go on from its checkpoint {} step {}", name(),
                              latest->is_mid_step ? "inside" : "of", latest->step + (latest->is_mid_step ? 1 : 0));
    return record(TrialState::paused, "paused");
  }
  const std::string error = explain_failure(context_.spec, *ended_, progress().steps(), reported_names_);
  error.empty() ? record(TrialState::completed, "completed") : record_failure(error);
}

void Supervisor::record_failure(const std::string& error) {
  using Cause = event::Ended::Cause;
  const char* outcome = ended_->cause == Cause::timed_out ? "timed_out"
                        : ended_->cause == Cause::stalled ? "stalled"
                                                          : "failed";
  // `timeout` bounds the trial, so there is no time left to retry in.
  if (ended_->cause == Cause::timed_out || ++context_.ledger.training(id_).record.failures > context_.spec.retries) {
    return record(TrialState::failed, outcome, error);
  }
  context_.host.notice(fmt::format("{} failed and will be retried: {}", name(), error.substr(0, error.find('\n'))));
  record(TrialState::queued, outcome);
}

void Supervisor::record(TrialState state, std::string_view outcome, const std::string& error) {
  if (is_launched_) {
    attempt_.outcome = outcome;
    attempt_.exit_code = ended_->exit_code;
    attempt_.signal = ended_->signal;
    attempt_.peak_rss = ended_->peak_rss;
    attempt_.peak_gpu_memory = ended_->peak_gpu_memory;
    attempt_.finished_at = timestamp();
    context_.ledger.store().put_attempt(attempt_);
  }
  is_done_ = true;
  context_.ledger.end(id_, state, error, ended_ ? ended_->seconds : 0);
}

}  // namespace sweep
