#include <gtest/gtest.h>

#include <cmath>
#include <functional>
#include <map>

#include "scheduler/spec/parse.h"
#include "scheduler/stopping/stopping_rule.h"
#include "support/random.h"

namespace sweep {
namespace {

using Action = Verdict::Action;
using Standing = StoppingRule::Standing;
using Losses = std::vector<double>;

// A fixed number in [0, 1) for each trial.
double flaw_of(TrialId id) { return static_cast<double>(derive_seed(7, id)) * 0x1p-64; }

// One worker, whose trials report `curve`.
class Ladder {
 public:
  using Curves = std::function<Losses(TrialId, Step)>;

  Ladder(const std::string& settings, Curves curve, const std::string& metrics = "metric: loss")
      : spec_(parse_spec("program: p\nparameters: {x: {min: 0.0, max: 1.0}}\n" + metrics +
                             "\nearly_terminate: {type: asha, " + settings + "}",
                         "f")),
        curve_(std::move(curve)) {}

  StoppingRule& rule() { return *rule_; }

  Action start(TrialId id) {
    rule_->trial_added(id, Json::object());
    return resume(id);
  }

  Action resume(TrialId id) {
    rule_->standing_changed(id, Standing::active);
    Action action = Action::go_on;
    while (action == Action::go_on) {
      rule_->step_reported(id, curve_(id, ++steps[id]));
      if (breaks_limit(id, steps[id])) rule_->limit_broken(id);
      ++total_steps;
      action = rule_->judge(id, can_pause).action;
    }
    rule_->standing_changed(id, action == Action::wait    ? Standing::waiting
                                : action == Action::prune ? Standing::pruned
                                                          : Standing::completed);
    return action;
  }

  void sweep(TrialId run_cap) {
    for (TrialId id = 1; id <= run_cap; ++id) {
      start(id);
      while (const auto promoted = rule_->next_promotion(id == run_cap)) resume(*promoted);
    }
  }

  bool can_pause = true;
  std::function<bool(TrialId, Step)> breaks_limit = [](TrialId, Step) { return false; };
  std::map<TrialId, Step> steps;
  Step total_steps = 0;

 private:
  Spec spec_;
  std::unique_ptr<StoppingRule> rule_ = make_stopping_rule(spec_);
  Curves curve_;
};

Ladder::Curves level_curves(const Losses& levels) {
  return [=](TrialId id, Step step) { return Losses{levels.at(id - 1) + 1.0 / step}; };
}

Losses honest_curve(TrialId id, Step step) { return {flaw_of(id) + 1.0 / step}; }

TrialId least_flawed(TrialId count) {
  TrialId best = 1;
  for (TrialId id = 2; id <= count; ++id) best = flaw_of(id) < flaw_of(best) ? id : best;
  return best;
}

TEST(Asha, PromotesTheBestThirdAsRivalsArrive) {
  Ladder ladder("max_iter: 9", level_curves({2, 3, 4, 5, 6, 7, 1}));
  EXPECT_EQ(ladder.start(1), Action::wait);
  EXPECT_EQ(ladder.rule().next_promotion(false), std::nullopt);
  ladder.start(2);
  ASSERT_EQ(ladder.rule().next_promotion(false), 1);
  EXPECT_EQ(ladder.resume(1), Action::wait);
  EXPECT_EQ(ladder.steps[1], 3);
  for (TrialId id = 3; id <= 5; ++id) ladder.start(id);
  EXPECT_EQ(ladder.rule().next_promotion(false), std::nullopt);
  ladder.start(6);
  EXPECT_EQ(ladder.rule().next_promotion(false), 2);
  EXPECT_EQ(ladder.rule().least_promising(), 6);

  EXPECT_EQ(ladder.start(7), Action::complete) << "a new leader goes straight on";
  EXPECT_EQ(ladder.steps[7], 9);
}

TEST(Asha, TrainsALoneTrialToTheEnd) {
  for (const bool can_pause : {true, false}) {
    Ladder ladder("min_iter: 2, max_iter: 20", honest_curve);
    ladder.can_pause = can_pause;
    ladder.sweep(1);
    EXPECT_EQ(ladder.steps[1], 20);
  }
}

TEST(Asha, PrunesWhatItCannotPause) {
  Ladder ladder("min_iter: 2, max_iter: 9", level_curves({2, 3, 1}));
  ladder.can_pause = false;
  EXPECT_EQ(ladder.start(1), Action::complete);
  EXPECT_EQ(ladder.start(2), Action::prune);
  EXPECT_EQ(ladder.steps[2], 2);
  EXPECT_EQ(ladder.start(3), Action::complete);
}

TEST(Asha, NeverPromotesATrialWithoutAFiniteLoss) {
  Ladder ladder("max_iter: 9", level_curves({NAN, -HUGE_VAL, HUGE_VAL, NAN, 100, NAN}));
  ladder.sweep(6);
  EXPECT_EQ(ladder.steps[5], 9);
  EXPECT_EQ(ladder.total_steps, 9 + 5);
}

TEST(Asha, AFailedOrRewoundTrialGivesUpItsPlace) {
  Ladder ladder("max_iter: 9", level_curves({1, 2, 3}));
  for (TrialId id = 1; id <= 3; ++id) ladder.start(id);
  ladder.rule().standing_changed(1, Standing::dropped);
  EXPECT_EQ(ladder.rule().next_promotion(false), 2);
  ladder.rule().standing_changed(1, Standing::active);
  EXPECT_EQ(ladder.rule().next_promotion(false), std::nullopt);
  ladder.rule().trial_rewound(1, 0);
  EXPECT_EQ(ladder.rule().next_promotion(false), 2);
}

TEST(Asha, SavesMostStepsWhereEarlyRanksHold) {
  Ladder ladder("max_iter: 27", honest_curve);
  ladder.sweep(200);
  EXPECT_EQ(ladder.steps[least_flawed(200)], 27);
  EXPECT_LT(ladder.total_steps, 200 * 4);
}

TEST(Asha, PrefersTrialsThatKeepTheLimits) {
  Ladder ladder("max_iter: 9", level_curves({5, 4, 1, 2, 6, 3}));
  ladder.breaks_limit = [](TrialId id, Step) { return id > 2; };
  ladder.sweep(6);
  EXPECT_EQ(ladder.steps[2], 9);
  EXPECT_EQ(ladder.steps[3], 1);
}

TEST(Asha, RanksByLossWhileNoTrialKeepsTheLimits) {
  Ladder ladder("max_iter: 27", honest_curve);
  ladder.breaks_limit = [](TrialId, Step step) { return step < 20; };
  ladder.sweep(50);
  EXPECT_EQ(ladder.steps[least_flawed(50)], 27);
}

TEST(Asha, StopsLessWhereTheSlowestStartEndsBest) {
  for (const bool can_pause : {true, false}) {
    Ladder ladder("max_iter: 27",
                  [](TrialId id, Step step) { return Losses{step < 6 ? 2 - flaw_of(id) : flaw_of(id)}; });
    ladder.can_pause = can_pause;
    ladder.sweep(200);
    int good = 0;
    int good_and_finished = 0;
    for (const auto& [id, steps] : ladder.steps) {
      good += flaw_of(id) < 0.2;
      good_and_finished += flaw_of(id) < 0.2 && steps == 27;
    }
    EXPECT_GT(good_and_finished, 0.7 * good) << can_pause;
  }
}

TEST(Asha, StopsLessWhereEarlyGapsCloseAndSayNothing) {
  Ladder ladder("max_iter: 27",
                [](TrialId id, Step step) { return Losses{step < 6 ? 1 + flaw_of(-id) : flaw_of(id) / 100}; });
  ladder.sweep(200);
  EXPECT_GT(ladder.total_steps, 200 * 12);
  EXPECT_LT(ladder.total_steps, 200 * 20);
}

TEST(Asha, KeepsACompromiseBetweenObjectivesButNotOneThatIsBeaten) {
  const std::vector<Losses> levels{{0, 9}, {9, 0}, {1, 10}, {10, 1}, {8, 8}, {7, 9}, {9, 7}, {9, 9}, {4, 4}, {5, 5}};
  Ladder ladder("max_iter: 3", [&](TrialId id, Step) { return levels.at(id - 1); }, "metrics: [{name: a}, {name: b}]");
  ladder.sweep(10);
  for (const TrialId id : {1, 2, 9}) EXPECT_EQ(ladder.steps[id], 3) << id;
  for (const TrialId id : {3, 4, 10}) EXPECT_EQ(ladder.steps[id], 1) << id;
}

TEST(Asha, StillSavesWhenEveryTrialIsOnTheFront) {
  Ladder ladder(
      "max_iter: 27", [](TrialId id, Step step) { return Losses{flaw_of(id) + 1.0 / step, -flaw_of(id)}; },
      "metrics: [{name: a}, {name: b}]");
  ladder.sweep(200);
  EXPECT_LT(ladder.total_steps, 200 * 14);
}

}  // namespace
}  // namespace sweep
