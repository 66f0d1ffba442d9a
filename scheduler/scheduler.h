#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "scheduler/failure.h"
#include "scheduler/requests.h"
#include "scheduler/suggester.h"
#include "scheduler/supervisor.h"

namespace sweep {

struct SweepEnd {
  enum class State { finished, paused, failed, cancelled };
  State state = State::finished;
  std::string reason;
  std::vector<std::string> notes;  // where each interrupted trial will go on from
};

std::string_view name_of(SweepEnd::State state);
void store_end(Store& store, const SweepEnd& end);

// Fills free slots, and decides when the sweep pauses or ends. Call `advance` after anything else.
class Scheduler {
 public:
  Scheduler(const Spec& spec, Store& store, Host& host, Placer placer, const Launches& launches);

  Ledger& ledger() { return ledger_; }
  // Failures in a row then no longer stop the sweep.
  void trust_program() { streak_.end(); }

  void advance();
  void handle(int slot, Event event);

  // Starts nothing more, and asks the running trials to end like this.
  void halt(SweepEnd::State state, const std::string& reason, Supervisor::Intent intent);
  void kill_trials();
  // `reply` is called when what was asked of one trial has happened. Throws UserError.
  void request(const Request& request, const std::function<void(std::vector<std::string>)>& reply);

  // Set when no trial is running and none will start.
  const std::optional<SweepEnd>& end() const { return end_; }

 private:
  struct Waiter {
    TrialId trial;
    std::vector<std::string> notes;
    std::function<void(std::vector<std::string>)> reply;
  };

  void trial_finished(const TrialRecord& trial);
  bool collect_ended();
  bool fill_slots();
  bool start(TrainingId id);
  std::optional<TrainingId> find_work(const std::set<TrainingId>& passed_over);
  bool is_any_awake() const;
  bool clear_frozen();
  std::int64_t make_room_to_freeze();
  bool has_reached_target() const;
  bool may_add_trial() const;
  bool has_work_left();
  void make_room();
  void conclude();
  void prune_waiting();
  void answer_waiters();
  void delete_removed_checkpoints();

  const Spec& spec_;
  Store& store_;
  Host& host_;

  Suggester suggester_;
  FailureStreak streak_;
  Ledger ledger_;
  Allotment allotment_;
  Supervisor::Habits habits_;
  Supervisor::Context context_;
  std::map<int, Supervisor> running_;  // by slot
  std::vector<Waiter> waiters_;
  std::vector<CheckpointRecord> undeleted_;  // they were being exported
  std::optional<SweepEnd> halt_;
  std::optional<SweepEnd> end_;
  bool has_told_of_waiting_ = false;
};

}  // namespace sweep
