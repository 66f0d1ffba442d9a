#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "tests/unit/decisions/simulator.h"

namespace sweep {
namespace {

std::vector<std::string> suggestions_of(const std::string& keys) {
  const Spec spec = spec_of(keys);
  Simulator simulator(spec, {.train = [](const Json&, Step, const auto&) { return std::vector{0.0}; }});
  std::vector<std::string> texts;
  for (const auto& trial : simulator.run()) texts.push_back(to_text(trial.params));
  return texts;
}

TEST(Grid, SortsNamesAndKeepsTheOrderOfValues) {
  EXPECT_THAT(
      suggestions_of("method: grid\nparameters: {b: {values: [2, 1]}, a: {values: [z, x]}}"),
      testing::ElementsAre(R"({"a":"z","b":2})", R"({"a":"z","b":1})", R"({"a":"x","b":2})", R"({"a":"x","b":1})"));
}

TEST(Grid, WalksAHugeSpaceWithoutListingIt) {
  const std::string huge = "method: grid\nparameters: {a: {min: 1, max: 1000}, b: {min: 1, max: 1000000000}}\n";
  EXPECT_EQ(make_search(spec_of(huge))->size(), 1'000'000'000'000);
  EXPECT_THAT(suggestions_of(huge + "run_cap: 2\nconstraints: [a > 900]"),
              testing::ElementsAre(R"({"a":901,"b":1})", R"({"a":901,"b":2})"));
}

TEST(Sobol, PutsOnePointInEachSlice) {
  std::set<int> columns;
  std::set<std::pair<int, int>> squares;
  for (const std::string& text :
       suggestions_of("method: sobol\nrun_cap: 64\nparameters: {x: {min: 0.0, max: 8.0}, y: {min: 0.0, max: 8.0}}")) {
    const Json params = Json::parse(text);
    columns.insert(static_cast<int>(8 * params["x"].get<double>()));
    squares.emplace(params["x"].get<int>(), params["y"].get<int>());
  }
  EXPECT_EQ(columns.size(), 64);
  EXPECT_EQ(squares.size(), 64);
}

TEST(RandomSearch, FollowsTheWeights) {
  const auto texts =
      suggestions_of("method: random\nrun_cap: 2000\nparameters: {x: {values: [a, b], probabilities: [0.8, 0.2]}}");
  EXPECT_NEAR(std::ranges::count(texts, R"({"x":"a"})"), 1600, 60);
}

TEST(Cmaes, FollowsANarrowSlantedValley) {
  const Spec spec = spec_of(R"(method: cmaes
metric: loss
run_cap: 900
parameters: {x: {min: -1.0, max: 1.0}, y: {min: -1.0, max: 1.0}, z: {min: -1.0, max: 1.0}})");
  const auto train = [](const Json& params, Step, const auto&) {
    const double x = params["x"];
    const double y = params["y"];
    const double z = params["z"];
    return std::vector{1e4 * (std::pow(x - y, 2) + std::pow(y + z, 2)) + std::pow(x - 0.6, 2)};
  };
  Simulator simulator(spec, {.train = train});
  EXPECT_LT(std::ranges::min(simulator.run(), {}, &Observation::losses).losses[0], 1e-6);
}

}  // namespace
}  // namespace sweep
