#include <gmock/gmock.h>

#include <cmath>
#include <set>

#include "tests/unit/decisions/simulator.h"

namespace sweep {
namespace {

const std::string kOneObjective = "\nmetric: loss\n";
const std::string kTwoObjectives = "\nmetrics: [loss, size]\n";

const std::string kMixedSpace = R"(parameters:
  rate: {values: [0.1, 0.001, 0.01]}
  depth: {min: 1, max: 4}
  kind: {values: [a, b]}
  decay: {min: 0.0, max: 1.0, step: 0.5, when: {kind: b}}
  cells: {expr: depth * 2}
constraints: [cells < 8 or kind == 'a']
)";
constexpr std::size_t kMixedSpaceSize = 3 * 4 + 3 * 3 * 3;

const std::string kPlane = "parameters: {x: {min: 0.0, max: 1.0}, y: {min: 1e-4, max: 1.0, log: true}}\n";

Simulator::Options scrambled_losses(std::size_t objective_count) {
  return {.train = [=](const Json& params, Step, const auto&) {
    std::vector<double> losses(objective_count);
    for (std::size_t k = 0; k < objective_count; ++k) losses[k] = derive_seed(std::hash<Json>()(params), k) % 20;
    return losses;
  }};
}

template <typename Loss>
Simulator::Options losses_by(Loss loss) {
  return {.train = [=](const Json& params, Step, const auto&) -> std::vector<double> {
    return loss(params["x"].get<double>(), 1 + std::log10(params["y"].get<double>()) / 4);
  }};
}

double bowl(double x, double y) { return std::hypot(x - 0.8, y - 0.3); }

std::size_t distinct_count(const std::vector<Simulator::Trial>& trials) {
  std::set<std::string> texts;
  for (const auto& trial : trials) texts.insert(to_text(trial.params));
  return texts.size();
}

class EveryMethod : public testing::TestWithParam<std::string> {
 protected:
  static Spec spec_with(const std::string& keys, std::uint64_t seed = 0) {
    return spec_of("method: " + GetParam() + keys, seed);
  }

  // The share of the second half of the trials, over some seeds, for which `holds` does.
  template <typename Holds>
  static double late_share(const std::string& keys, const Simulator::Options& options, Holds holds) {
    int count = 0;
    for (std::uint64_t seed = 0; seed < 3; ++seed) {
      const Spec spec = spec_with(keys + kPlane + "run_cap: 60\nparallel: 2", seed);
      Simulator simulator(spec, options);
      for (const auto& trial : simulator.run()) count += trial.id > 30 && holds(trial) ? 1 : 0;
    }
    return count / 90.0;
  }
};
class LearningMethod : public EveryMethod {};

TEST_P(EveryMethod, DecidesTheSameWhenRebuiltAfterEachEvent) {
  for (std::uint64_t seed = 0; seed < 4; ++seed) {
    const std::size_t objective_count = 1 + seed % 2;
    const std::string space = seed < 2 || GetParam() == "grid" ? kMixedSpace : kPlane;
    const Spec spec =
        spec_with((seed % 2 == 0 ? kOneObjective : kTwoObjectives) + space + "run_cap: 30\nparallel: 4", seed);
    Simulator::Options options = scrambled_losses(objective_count);
    options.has_faults = options.checks_rebuilds = true;
    Simulator simulator(spec, options);
    const auto& trials = simulator.run();
    EXPECT_EQ(trials.size(), 30);
    for (const auto& trial : trials) {
      const std::optional<Point> point = spec.space.locate(trial.params);
      EXPECT_TRUE(point && spec.space.allows(*point)) << trial.params;
    }
  }
}

TEST_P(EveryMethod, UsesUpAFiniteSpaceWithoutRepeats) {
  const Spec spec = spec_with(kOneObjective + kMixedSpace + "run_cap: 50\nparallel: 5");
  Simulator::Options options = scrambled_losses(1);
  options.has_faults = true;
  Simulator simulator(spec, options);
  const auto& trials = simulator.run();
  if (GetParam() == "random") {
    EXPECT_EQ(trials.size(), 50);
    return;
  }
  EXPECT_EQ(trials.size(), kMixedSpaceSize);
  EXPECT_EQ(distinct_count(trials), kMixedSpaceSize);
  EXPECT_EQ(make_search(spec)->size(), kMixedSpaceSize);
}

TEST_P(EveryMethod, RunsASpaceOfConstants) {
  const Spec spec = spec_with(kOneObjective + "parameters: {x: {value: 1}}\nrun_cap: 20");
  EXPECT_EQ(Simulator(spec, scrambled_losses(1)).run().size(), GetParam() == "random" ? 20 : 1);
}

TEST_P(EveryMethod, SkipsWhatWasTriedBeforeAnEditButNotInAnEarlierSweep) {
  if (GetParam() == "random") GTEST_SKIP() << "random search may repeat";
  const Spec spec = spec_with(kOneObjective + "parameters: {n: {values: [1, 2, 3]}}");
  const auto search = make_search(spec);
  for (const auto& [id, n] : {std::pair(1, 3), {2, 99}, {3, 1}, {-1, 2}}) {
    search->observe(
        {.id = id, .params = {{"n", n}}, .state = Observation::State::completed, .losses = {1.0 * n}, .steps = 1});
  }
  EXPECT_EQ(to_text(search->suggest(4).value()), R"({"n":2})");
  search->observe({.id = 4, .params = {{"n", 2}}});
  EXPECT_FALSE(search->suggest(5));
}

TEST_P(LearningMethod, GoesOnWhenAllResultsAreEqualHugeOrMissing) {
  const Spec spec = spec_with(kOneObjective + kPlane + "run_cap: 30");
  using Losses = std::vector<double>;
  for (const auto& options : {losses_by([](double, double) { return Losses{1}; }),
                              losses_by([](double x, double) { return Losses{x < 0.5 ? 1e308 : -1e308 * x}; }),
                              losses_by([](double, double) { return Losses{}; })}) {
    Simulator simulator(spec, options);
    EXPECT_EQ(distinct_count(simulator.run()), 30);
  }
}

// Random search would put 13% of its trials there.
TEST_P(LearningMethod, GathersAtTheOptimum) {
  const auto options = losses_by([](double x, double y) { return std::vector{bowl(x, y)}; });
  EXPECT_GT(late_share(kOneObjective, options, [](const auto& trial) { return trial.losses[0] < 0.2; }), 0.5);
}

// It is 60% of the space.
TEST_P(LearningMethod, LeavesARegionWhereTrialsFail) {
  const auto options = losses_by(
      [](double x, double y) { return x > 0.4 ? std::vector<double>() : std::vector{std::hypot(x - 0.2, y - 0.3)}; });
  EXPECT_LT(late_share(kOneObjective, options, [](const auto& trial) { return trial.losses.empty(); }), 0.25);
}

// Random search would put 7% of its trials there.
TEST_P(LearningMethod, SeeksTheBestWithinALimit) {
  auto options = losses_by([](double x, double y) { return std::vector{bowl(x, y)}; });
  options.excess = [](const Json& params) { return std::vector{params["x"].get<double>() - 0.4}; };
  const auto is_good = [](const auto& trial) { return trial.excess[0] <= 0 && trial.losses[0] < 0.55; };
  EXPECT_GT(late_share(kOneObjective + "limits: {ms: {max: 0.4}}\n", options, is_good), 0.15);
}

// The front is the line y = 0.3, and a fifth of the space is near it.
TEST_P(LearningMethod, SpreadsAlongAParetoFront) {
  const auto options = losses_by(
      [](double x, double y) { return std::vector{x + 2 * std::abs(y - 0.3), 100 * (1 - x + 2 * std::abs(y - 0.3))}; });
  std::set<int> fifths;
  const auto is_near = [&](const auto& trial) {
    if (trial.losses[0] + trial.losses[1] / 100 > 1.4) return false;
    fifths.insert(static_cast<int>(4.99 * trial.params["x"].template get<double>()));
    return true;
  };
  EXPECT_GT(late_share(kTwoObjectives, options, is_near), 0.4);
  EXPECT_GE(fifths.size(), 4);
}

TEST_P(LearningMethod, StartsNearTheBestOfAnEarlierSweep) {
  const Spec spec = spec_with(kOneObjective + "parameters: {x: {min: 0.0, max: 1.0}, y: {min: 0.0, max: 1.0}}");
  const auto search = make_search(spec);
  for (TrialId id = -60; id < 0; ++id) {
    const Point point = *spec.space.draw(id);
    search->observe({id, spec.space.params(point), Observation::State::completed, {bowl(point[0], point[1])}, 1});
  }
  int near = 0;
  for (TrialId id = 1; id <= 10; ++id) {
    const Json params = search->suggest(id).value();
    near += bowl(params["x"], params["y"]) < 0.2 ? 1 : 0;
  }
  EXPECT_GE(near, 6);
}

TEST_P(LearningMethod, LearnsFromTrialsThatLackANewParameter) {
  const Spec spec = spec_with(kOneObjective + "parameters: {x: {min: 0.0, max: 1.0}, added: {min: 0.0, max: 1.0}}");
  const auto search = make_search(spec);
  for (TrialId id = 1; id <= 40; ++id) {
    const double x = spec.space.draw_raw(id)[0];
    search->observe({id, {{"x", x}}, Observation::State::completed, {std::abs(x - 0.85)}, 1});
  }
  int near = 0;
  for (TrialId id = 41; id <= 50; ++id) near += search->suggest(id).value()["x"] > 0.6 ? 1 : 0;
  EXPECT_GE(near, 7);
}

TEST_P(LearningMethod, LearnsNothingFromACancelledTrial) {
  const Spec spec = spec_with(kOneObjective + kPlane + "run_cap: 20");
  Simulator simulator(spec, scrambled_losses(1));
  const auto search = make_search(spec);
  for (const auto& trial : simulator.run()) search->observe(trial);
  const Json before = search->suggest(22).value();
  search->observe({21, spec.space.params(Point{0.1, 0.1}), Observation::State::cancelled, {-100}, 1});
  EXPECT_EQ(search->suggest(22).value(), before);
}

const auto kMethodName = [](const testing::TestParamInfo<std::string>& test) { return test.param; };
INSTANTIATE_TEST_SUITE_P(Search, EveryMethod, testing::Values("grid", "random", "sobol", "bayes", "tpe", "cmaes"),
                         kMethodName);
INSTANTIATE_TEST_SUITE_P(Search, LearningMethod, testing::Values("bayes", "tpe", "cmaes"), kMethodName);

}  // namespace
}  // namespace sweep
