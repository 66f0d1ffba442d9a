#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/ids.h"
#include "support/json.h"

namespace sweep {

enum class TrialState { queued, running, paused, completed, pruned, failed, cancelled };

inline constexpr std::array kTrialStates{TrialState::queued,    TrialState::running, TrialState::paused,
                                         TrialState::completed, TrialState::pruned,  TrialState::failed,
                                         TrialState::cancelled};

std::string_view name_of(TrialState state);
TrialState trial_state_named(std::string_view name);
inline bool is_finished(TrialState state) { return state >= TrialState::completed; }

// Why a paused trial does not go on by itself.
enum class Hold { none, user, rung };

// What a trial, or one repeat of it, has reached.
struct Result {
  std::optional<double> score;
  std::optional<Step> best_step;
  Step steps = 0;
  std::vector<double> values;  // each objective, then each limited metric, at best_step; NaN if it was not reported
};

struct TrialRecord {
  TrialId id = 0;
  TrialState state = TrialState::queued;
  Hold hold = Hold::none;
  Json params;
  Result result;  // with repeats: their mean, and the step of best_repeat
  int best_repeat = 0;
  std::optional<double> spread;  // the standard deviation of the repeats' scores
  bool can_win = false;
  std::string error;
  std::string origin;  // search, try_first, added, fork or pbt
  std::optional<TrialId> parent_id;
  std::optional<Step> parent_step;
  std::optional<double> started_at;  // seconds since 1970
  std::optional<double> finished_at;
  double seconds = 0;
};

// One training of a trial's parameters. A trial has `repeats` of them.
struct RepeatRecord {
  TrialId trial_id = 0;
  int repeat = 0;
  TrialState state = TrialState::queued;
  Result result;
  int failures = 0;
  double timed_seconds = 0;  // what counts against `timeout`
};

struct AttemptRecord {
  TrialId trial_id = 0;
  int number = 0;
  int repeat = 0;
  std::string host;
  std::optional<int> pid;
  std::string devices;
  std::string source_version;
  Step first_step = 0;
  std::string outcome;  // empty while it runs
  std::optional<int> exit_code;
  std::optional<int> signal;
  std::optional<std::int64_t> peak_rss;
  std::optional<std::int64_t> peak_gpu_memory;
  double started_at = 0;
  std::optional<double> finished_at;
};

struct CheckpointRecord {
  std::int64_t id = 0;
  TrialId trial_id = 0;
  int repeat = 0;
  Step step = 0;
  std::int64_t reports = 0;     // how many reports came before it
  bool is_mid_step = false;     // saved while step + 1 was in progress
  std::optional<double> score;  // the metric at that step
  std::string path;             // relative to the sweep's folder; a fork shares its parent's
  std::int64_t bytes = 0;
  std::string checksum;
  std::vector<std::string> entries;  // what was saved, sorted; a file that is put beside them later does no harm
};

// The time of day, as records hold it.
double timestamp();

}  // namespace sweep
