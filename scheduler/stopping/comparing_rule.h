#pragma once

#include <map>
#include <memory>
#include <unordered_map>
#include <vector>

#include "scheduler/stopping/curve.h"
#include "scheduler/stopping/stopping_rule.h"

namespace sweep {

// A rule that never pauses a trial, and so has none to promote.
class StopOnlyRule : public StoppingRule {
 public:
  void standing_changed(TrialId /*id*/, Standing /*standing*/) override {}
  std::optional<TrialId> next_promotion(bool /*is_closing*/) const override { return std::nullopt; }
  std::optional<TrialId> least_promising() const override { return std::nullopt; }
};

// Stops trials that are behind the others, whatever became of those, at certain stages of training.
class ComparingRule : public StopOnlyRule {
 public:
  explicit ComparingRule(std::size_t objective_count);
  ~ComparingRule() override;

  void trial_added(TrialId id, const Json& params) override;
  void step_reported(TrialId id, std::span<const double> losses) override;
  void trial_rewound(TrialId id, Step step) override;

 protected:
  // Where a trial passed a stage.
  struct Mark {
    Step stage = 0;
    Step step = 0;
  };
  struct Progress {
    Curve curve;
    std::vector<Mark> marks;
  };

  // The stage that a curve has reached with its latest step, if that is one.
  virtual std::optional<Step> stage_reached(const Curve& curve) const = 0;

  const Progress& progress_of(TrialId id) const { return trials_.at(id); }
  std::size_t count_at(Step stage) const;
  // Whether each loss is worse than the one at `position`, from 0 and best first, among all trials at that stage. With
  // several objectives, another trial must also beat it on all at once, so that good compromises go on.
  bool is_behind(std::span<const double> losses, Step stage, std::size_t position) const;

 private:
  struct Board;

  std::size_t objective_count_;
  std::unordered_map<TrialId, Progress> trials_;
  std::map<Step, std::unique_ptr<Board>> boards_;  // by stage
};

}  // namespace sweep
