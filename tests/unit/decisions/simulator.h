#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "scheduler/search/search.h"
#include "scheduler/stopping/stopping_rule.h"
#include "support/random.h"

namespace sweep {

// A sweep file with these keys, and a program that is never run.
Spec spec_of(const std::string& keys, std::uint64_t seed = 0);

// Runs a sweep as the run loop would, on made-up trials, with events in a seeded random order.
class Simulator {
 public:
  using Standing = StoppingRule::Standing;

  struct Options {
    // A trial's losses after a step, given those of the step before (none at first). No losses means that it fails.
    std::function<std::vector<double>(const Json& params, Step step, const std::vector<double>& before)> train;
    std::function<std::vector<double>(const Json& params)> excess;
    Step steps = 1;  // after which a trial ends by itself
    bool can_pause = true;
    bool has_faults = false;       // failures, cancellations, NaN, infinities and returns to earlier steps
    bool checks_rebuilds = false;  // after each event, that fresh objects which learn the trials anew decide the same
  };

  struct Trial : Observation {
    std::vector<std::vector<double>> curve;
    Standing standing = Standing::active;
    TrialId donor = 0;
  };

  Simulator(const Spec& spec, Options options);

  // Until nothing runs and nothing can start.
  const std::vector<Trial>& run();

  Step steps_run() const { return steps_run_; }

 private:
  bool fill_slot();
  void add_trial(const Json& params, TrialId donor);
  void advance(Trial& trial);
  bool strikes(Trial& trial);
  void obey(Trial& trial, const Verdict& verdict);
  void settle(Trial& trial, Observation::State state, Standing standing);
  void check_rebuild();
  Json decisions_of(Search& search, const StoppingRule* rule) const;

  const Spec& spec_;
  Options options_;
  Random random_;
  std::unique_ptr<Search> search_;
  std::unique_ptr<StoppingRule> rule_;
  std::vector<Trial> trials_;
  std::vector<TrialId> running_;
  Step steps_run_ = 0;
};

}  // namespace sweep
