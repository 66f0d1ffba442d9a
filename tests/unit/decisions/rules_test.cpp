#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "tests/unit/decisions/simulator.h"

namespace sweep {
namespace {

using Action = Verdict::Action;

// One rule, told of whole curves.
class Scripted {
 public:
  explicit Scripted(const std::string& rule, const std::string& metric = "metric: a")
      : spec_(spec_of("parameters: {x: {min: 0.0, max: 1.0}}\nearly_terminate: {type: " + rule + "}\n" + metric)),
        rule_(make_stopping_rule(spec_)) {}

  // A new trial's verdict after these steps, with one loss for each objective in turn.
  Action add(const std::vector<double>& losses) {
    rule_->trial_added(++last_, {{"x", 0.5}});
    for (std::size_t i = 0; i < losses.size(); i += spec_.metrics.size()) {
      rule_->step_reported(last_, std::span(losses).subspan(i, spec_.metrics.size()));
    }
    return judge(last_);
  }
  Action judge(TrialId id) const { return rule_->judge(id, true).action; }
  StoppingRule& rule() { return *rule_; }

 private:
  Spec spec_;
  std::unique_ptr<StoppingRule> rule_;
  TrialId last_ = 0;
};

TEST(Hyperband, KeepsOneMoreThanAThirdAndJudgesAgainLater) {
  Scripted sweep("hyperband, min_iter: 2");
  EXPECT_EQ(sweep.add({9, 3, 0}), Action::go_on);
  EXPECT_EQ(sweep.add({9, 4}), Action::prune);
  EXPECT_EQ(sweep.add({9, 2}), Action::go_on);
  EXPECT_EQ(sweep.judge(1), Action::go_on);
  EXPECT_EQ(sweep.add({9, 2}), Action::go_on);
  EXPECT_EQ(sweep.judge(1), Action::prune);
  sweep.rule().trial_rewound(4, 1);
  EXPECT_EQ(sweep.judge(1), Action::go_on);
}

TEST(Hyperband, CountsOnlyFiniteReports) {
  Scripted sweep("hyperband, min_iter: 2");
  sweep.add({1, 1});
  EXPECT_EQ(sweep.add({NAN, NAN, 5, -HUGE_VAL}), Action::go_on);
  EXPECT_EQ(sweep.add({NAN, 5, 5, NAN}), Action::prune);
}

TEST(Hyperband, UsesTheBestSoFarUnlessStrict) {
  Scripted sweep("hyperband, min_iter: 2, strict: false");
  sweep.add({1, 1});
  EXPECT_EQ(sweep.add({0, 5}), Action::go_on);
}

TEST(Hyperband, SparesAGoodCompromiseBetweenObjectives) {
  Scripted sweep("hyperband, min_iter: 1, eta: 9", "metrics: [a, b]");
  sweep.add({0, 9});
  sweep.add({9, 0});
  EXPECT_EQ(sweep.add({4, 4}), Action::go_on);
  EXPECT_EQ(sweep.add({5, 5}), Action::prune);
}

TEST(Median, WaitsForEnoughStepsAndTrials) {
  Scripted sweep("median, min_iter: 2, min_trials: 3, max_iter: 3");
  EXPECT_EQ(sweep.add({1, 1, 1}), Action::complete);
  EXPECT_EQ(sweep.add({3, 3}), Action::go_on);
  EXPECT_EQ(sweep.add({9}), Action::go_on);
  EXPECT_EQ(sweep.add({9, 4}), Action::prune);
  EXPECT_EQ(sweep.add({2, 9}), Action::go_on);
  EXPECT_EQ(sweep.add({NAN, NAN}), Action::prune);
}

TEST(Patience, CountsFromTheLastRealImprovement) {
  Scripted sweep("patience, patience: 2, min_delta: 0.5");
  EXPECT_EQ(sweep.add({5, 6}), Action::go_on);
  EXPECT_EQ(sweep.add({5, 4.7, 4.4, 4.4}), Action::go_on);
  EXPECT_EQ(sweep.add({5, 4.7, 4.6}), Action::prune);
  EXPECT_EQ(sweep.add({NAN, NAN}), Action::prune);
  sweep.rule().trial_rewound(3, 2);
  EXPECT_EQ(sweep.judge(3), Action::go_on);
}

// The best rate falls as training goes on, so no fixed rate does as well as a schedule.
double final_loss_of_pbt(const std::string& keys, std::uint64_t seed) {
  const Spec spec = spec_of(R"(method: sobol
metric: loss
parameters: {rate: {min: 0.01, max: 1.0, log: true}, width: {values: [8, 16]}, twice: {expr: rate * 2}}
early_terminate: {type: pbt, population: 8, interval: 2, max_iter: 40}
)" + keys,
                            seed);
  const auto train = [](const Json& params, Step step, const std::vector<double>& before) {
    const double miss = std::log(params["rate"].get<double>()) + 0.08 * static_cast<double>(step);
    return std::vector{(before.empty() ? 0 : before[0]) - 1 / (1 + 4 * miss * miss)};
  };
  Simulator simulator(spec, {.train = train, .steps = 100});
  const auto& trials = simulator.run();
  double best = 0;
  int completed = 0;
  for (const auto& trial : trials) {
    best = std::min(best, trial.losses.at(0));
    completed += trial.standing == Simulator::Standing::completed && trial.steps == 40 ? 1 : 0;
    EXPECT_TRUE(spec.space.locate(trial.params)) << trial.params;
    if (trial.donor == 0) continue;
    EXPECT_EQ(trial.params["width"], trials[trial.donor - 1].params["width"]);
    EXPECT_NE(trial.params["rate"], trials[trial.donor - 1].params["rate"]);
  }
  EXPECT_EQ(completed, 8);
  EXPECT_EQ(std::ranges::count(trials, 0, &Simulator::Trial::donor), 8);
  return best;
}

TEST(Pbt, FindsABetterScheduleThanItsFirstPopulationWithAnyNumberOfSlots) {
  for (const std::string slots : {"1", "3", "8", "20"}) {
    double gain = 0;
    for (std::uint64_t seed = 0; seed < 6; ++seed) {
      gain += final_loss_of_pbt("run_cap: 8", seed) - final_loss_of_pbt("run_cap: 60\nparallel: " + slots, seed);
    }
    EXPECT_GT(gain / 6, 2) << slots << " slots";
  }
}

}  // namespace
}  // namespace sweep
