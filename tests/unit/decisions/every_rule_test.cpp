#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>

#include "tests/unit/decisions/simulator.h"

namespace sweep {
namespace {

constexpr Step kFullTraining = 9;

// Trials with a low x are better at every step, and those with a high one soon stop improving.
Simulator::Options falling_curves(std::size_t objective_count) {
  const auto train = [=](const Json& params, Step step, const auto&) {
    const double x = params["x"];
    std::vector<double> losses{x + 1.0 / static_cast<double>(x > 0.5 ? std::min<Step>(step, 2) : step)};
    if (objective_count == 2) losses.push_back(params["y"].get<double>() + losses[0] - x);
    return losses;
  };
  return {.train = train, .steps = kFullTraining};
}

class EveryRule : public testing::TestWithParam<std::string> {
 protected:
  static Spec spec_with(const std::string& keys, std::size_t objective_count, std::uint64_t seed) {
    return spec_of(
        "parameters: {x: {min: 0.0, max: 1.0}, y: {min: 0.0, max: 1.0}}\nearly_terminate: {max_iter: 9, type: " +
            GetParam() + (objective_count == 1 ? "}\nmetric: a\n" : "}\nmetrics: [a, b]\n") + keys,
        seed);
  }
};

TEST_P(EveryRule, DecidesTheSameWhenRebuiltAfterEachEvent) {
  for (std::uint64_t seed = 0; seed < 12; ++seed) {
    const std::size_t objective_count = 1 + seed % 2;
    const std::string method = seed < 2 ? "tpe" : "random";
    const Spec spec = spec_with("method: " + method + "\nrun_cap: 18\nparallel: " + std::to_string(1 + seed % 5),
                                objective_count, seed);
    Simulator::Options options = falling_curves(objective_count);
    options.has_faults = options.checks_rebuilds = true;
    options.can_pause = seed % 3 != 2;
    Simulator simulator(spec, options);
    for (const auto& trial : simulator.run()) EXPECT_NE(trial.standing, Simulator::Standing::active);
  }
}

TEST_P(EveryRule, StopsPoorTrialsAndTrainsTheLeaderFully) {
  for (std::uint64_t seed = 0; seed < 8; ++seed) {
    const Spec spec = spec_with("method: random\nrun_cap: 40\nparallel: " + std::to_string(1 + seed % 4), 1, seed);
    Simulator simulator(spec, falling_curves(1));
    const auto& trials = simulator.run();
    const auto leader = std::ranges::min(trials, {}, [](const auto& trial) { return trial.losses.at(0); });
    EXPECT_EQ(leader.steps, kFullTraining) << "seed " << seed;
    EXPECT_LT(simulator.steps_run(), std::ssize(trials) * kFullTraining * 9 / 10) << "seed " << seed;
  }
}

TEST_P(EveryRule, TrainsTheBestOfEachObjectiveFully) {
  const Spec spec = spec_with("method: sobol\nrun_cap: 40\nparallel: 2", 2, 1);
  Simulator::Options options = falling_curves(2);
  options.train = [](const Json& params, Step step, const auto&) {
    const double rest = 1.0 / static_cast<double>(step);
    return std::vector{params["x"].get<double>() + rest, 1 - params["x"].get<double>() + rest};
  };
  Simulator simulator(spec, options);
  const auto& trials = simulator.run();
  const auto [lowest, highest] =
      std::ranges::minmax(trials, {}, [](const auto& trial) -> double { return trial.params["x"]; });
  EXPECT_EQ(lowest.steps, kFullTraining);
  EXPECT_EQ(highest.steps, kFullTraining);
}

INSTANTIATE_TEST_SUITE_P(Stopping, EveryRule,
                         testing::Values("asha", "hyperband, s: 2", "median", "patience, patience: 2",
                                         "pbt, interval: 2"),
                         [](const auto& test) { return test.param.substr(0, test.param.find(',')); });

}  // namespace
}  // namespace sweep
