#include <cmath>
#include <set>

#include "tests/unit/spec/files.h"

namespace sweep {
namespace {

Distribution distribution_of(const std::string& form, const std::string& method = "random") {
  return parse(file_with("{x: " + form + "}", "", method)).space.find("x")->distribution;
}

std::string listed_values(const Distribution& distribution) {
  Json values = Json::array();
  for (std::int64_t i = 0; i < *distribution.levels(); ++i) {
    values.push_back(distribution.value_of(distribution.level_listed_at(i)));
  }
  return to_text(values);
}

TEST(Parameters, ContinuousFormsHaveTheirQuantiles) {
  constexpr double kOneSigma = 0.8413447460685429;
  const std::vector<std::tuple<std::string, double, double>> cases{
      {"{min: 0, max: 0.5}", 0.5, 0.25},
      {"{distribution: uniform, min: 1, max: 2}", 0.25, 1.25},
      {"{min: 1e-5, max: '1e-1', log: true}", 0.5, 1e-3},
      {"{distribution: log_uniform_values, min: 1, max: 100}", 0.5, 10},
      {"{distribution: inv_log_uniform_values, min: 1, max: 100}", 0.5, 10},
      {"{distribution: log_uniform, min: -9, max: -7}", 0.5, std::exp(-8)},
      {"{distribution: inv_log_uniform, min: 2, max: 6}", 0.25, std::exp(-5)},
      {"{distribution: normal}", kOneSigma, 1},
      {"{distribution: normal, mu: 3, sigma: 2}", kOneSigma, 5},
      {"{distribution: log_normal, mu: 1, sigma: 2}", kOneSigma, std::exp(3)},
      {"{distribution: beta, a: 2}", 0.25, 0.5}};
  for (const auto& [form, coordinate, value] : cases) {
    const Distribution distribution = distribution_of(form);
    EXPECT_NEAR(distribution.value_at(coordinate).get<double>() / value, 1, 1e-9) << form;
    EXPECT_NEAR(*distribution.locate(value), coordinate, 1e-9) << form;
  }
}

TEST(Parameters, DiscreteFormsHaveTheirValues) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"{value: [1, 2]}", "[[1,2]]"},
      {"{value: null}", "[null]"},
      {"{values: [3, 1, 3.0, 2]}", "[3,1,2]"},
      {"{values: [1, true, '1', null, {a: 1}]}", R"([1,true,"1",null,{"a":1}])"},
      {"{values: [a, b, c], probabilities: [0.5, 0, 0.5]}", R"(["a","c"])"},
      {"{min: -1, max: 2}", "[-1,0,1,2]"},
      {"{min: 1, max: 4, log: true}", "[1,2,3,4]"},
      {"{min: -0.3, max: 0.3, step: 0.1}", "[-0.3,-0.2,-0.1,0.0,0.1,0.2,0.3]"},
      {"{distribution: q_uniform, min: 1, max: 20, q: 8}", "[0,8,16]"},
      {"{distribution: q_uniform, min: 0.1, max: 0.4, q: 0.1}", "[0.1,0.2,0.3,0.4]"},
      {"{distribution: q_log_uniform_values, min: 16, max: 64, q: 16.0}", "[16,32,48,64]"},
      {"{distribution: q_beta}", "[0,1]"},
      {"{distribution: uniform, values: [1, 5]}", "[1,5]"}};
  for (const auto& [form, values] : cases) EXPECT_EQ(listed_values(distribution_of(form)), values) << form;
  EXPECT_EQ(listed_values(distribution_of("{distribution: q_uniform, min: 1, max: 7, q: 2}", "grid")), "[1,3,5]");
}

TEST(Parameters, DiscreteValuesHaveTheirChances) {
  EXPECT_DOUBLE_EQ(distribution_of("{distribution: q_uniform, min: 0, max: 4}").start_of(1), 0.125);
  EXPECT_DOUBLE_EQ(distribution_of("{min: 0, max: 4}").start_of(1), 0.2);
  EXPECT_DOUBLE_EQ(distribution_of("{values: [9, 1], probabilities: [0.9, 0.1]}").start_of(1), 0.1);
}

TEST(Parameters, EveryDrawIsLocatedWhereItWasDrawn) {
  const Space space = parse(file_with(R"(
  a: {distribution: q_log_normal, mu: 3, q: 0.5}
  b: {distribution: q_normal, sigma: 10}
  c: {distribution: beta, a: 0.5, b: 3}
  d: {min: 0, max: 4294967295}
  e: {min: 1e-8, max: 1.0, log: true, when: {f: [x, null]}}
  f: {values: [x, null, [1, 2]]}
  g: {parameters: {h: {value: 1}, i: {expr: c * h + a}, j: {min: 1, max: 1000000, log: true, when: "i > 20"}}})"))
                          .space;
  for (std::uint64_t seed = 0; seed < 300; ++seed) {
    const Point point = *space.draw(seed);
    const std::optional<Point> found = space.locate(json(to_text(space.params(point))));
    ASSERT_TRUE(found) << seed;
    EXPECT_THAT(*found, testing::Pointwise(testing::NanSensitiveDoubleNear(1e-9), point)) << seed;
  }
}

TEST(Parameters, ATrialFromBeforeAnEditIsOnlyLocatedNearby) {
  const Space space = parse(file_with("{n: {values: [10, 20, 40]}, epochs: {value: 5}}")).space;
  EXPECT_TRUE(space.locate(json(R"({"n": 20.0, "epochs": 5})")));
  for (const char* old :
       {R"({"n": 20, "epochs": 6})", R"({"n": 21, "epochs": 5})", R"({"n": 20, "epochs": 5, "x": 1})"}) {
    EXPECT_FALSE(space.locate(json(old))) << old;
    EXPECT_EQ(space.locate_nearby(json(old)), Point{0.5}) << old;
  }
  EXPECT_FALSE(space.locate_nearby(json(R"({"n": 80})")));
}

TEST(Parameters, ConditionsAndFormulasShapeEachTrial) {
  const Space space = parse(file_with(R"(
  a.b: {value: 1}
  nesterov: {value: true, when: {opt.momentum: 0.9}}
  opt:
    parameters:
      kind: {values: [adam, sgd]}
      momentum: {values: [0, 0.9], when: {kind: sgd}}
  rest: {expr: 1 - opt.momentum})"))
                          .space;
  std::set<std::string> trials;
  for (std::uint64_t seed = 0; seed < 50; ++seed) trials.insert(to_text(space.params(*space.draw(seed))));
  EXPECT_THAT(trials, ElementsAre(R"({"a.b":1,"nesterov":true,"opt":{"kind":"sgd","momentum":0.9},"rest":0.1})",
                                  R"({"a.b":1,"opt":{"kind":"adam"}})",
                                  R"({"a.b":1,"opt":{"kind":"sgd","momentum":0},"rest":1})"));
  EXPECT_EQ(space.size(), 3);
  EXPECT_EQ(space.leaf_paths().size(), 5);
}

TEST(Parameters, MistakesAreRefusedWithTheCure) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"{x: {min: 2, max: 1}}", "s.yaml:4:23: x.min must be below max (1), not '2'"},
      {"{x: {min: 1}}", "x needs 'max'"},
      {"{x: {min: a, max: 1}}", "must be a number"},
      {"{x: {min: 0, max: 1.0, log: true}}", "above 0"},
      {"{x: {vaules: [1]}}", "did you mean 'values'?"},
      {"{x: {values: 1}}", "did you mean 'value'"},
      {"{x: {values: []}}", "at least one"},
      {"{x: 0.1}", "did you mean {value: 0.1}?"},
      {"{x: {values: [1], min: 0}}", "cannot have 'min' beside 'values'"},
      {"{x: {values: [1, 2], probabilities: [0.5, 0.4]}}", "add up to 1"},
      {"{x: {distribution: unifrom, min: 0, max: 1}}", "did you mean 'uniform'?"},
      {"{x: {distribution: uniform, min: 0, max: 1, q: 1}}", "cannot have 'q'"},
      {"{x: {distribution: int_uniform, min: 0.5, max: 3}}", "whole number"},
      {"{x: {distribution: log_uniform, min: 0.0001, max: 0.1}}",
       "'log_uniform_values', or min and max with 'log: true'"},
      {"{x: {distribution: q_log_uniform, min: 16, max: 256}}", "'q_log_uniform_values'"},
      {"{x: {distribution: q_uniform, min: 0, max: 1, q: 1e-300}}", "different values"},
      {"{x: {distribution: log_normal, mu: 1000}}", "overflows"},
      {"{x: {value: 1, y: {value: 2}, z: {min: 0, max: 3}}}", "'y', 'z' are indented under x"},
      {"{a.b: {value: 1}, a: {parameters: {b: {value: 2}}}}", "names both"},
      {"{opt: {values: [sgd, adam]}, x: {value: 1, when: {otp: sgd}}}", "did you mean 'opt'?"},
      {"{opt: {values: [sgd, adam]}, x: {value: 1, when: {opt: sdg}}}", "did you mean 'sgd'?"},
      {"{a: {min: 0.0, max: 1.0}, x: {value: 1, when: {a: 0.5}}}", "is continuous"},
      {"{a: {values: [p, q]}, x: {value: 1, when: a > 1}}", "is not a number"},
      {"{a: {value: [1]}, b: {expr: '[a, a]'}}", "itself a list"},
      {"{metric: {name: a}}", "indented under 'parameters'"},
      {"{a: {expr: b}, b: {expr: a}}", "depends on itself"},
      {"{a: {values: [p, q]}, b: {expr: a * 2}}", "is not a number"},
      {"{a: {min: 1, max: 3}}\nconstraints: [a > 3]", "keeps the constraints"},
      {"{a: {min: 1, max: 3}}\nconstraints: [a + 1]", "neither true nor false"},
      {"{a: {min: 1, max: 3}}\nconstraints: [a = 1]", "s.yaml:5:15: constraints[0] is not a valid expression"},
      {"{}", "at least one parameter"}};
  for (const auto& [parameters, message] : cases) EXPECT_THAT(refusal(file_with(parameters)), HasSubstr(message));
  EXPECT_THAT(refusal(file_with("{x: {min: 0.0, max: 1.0}}", "", "grid")),
              HasSubstr("a grid cannot list the values of x"));
}

TEST(Parameters, DoubtfulFormsGetANotice) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"{x: {min: 0, max: 1}}", "either 0 or 1"},
      {"{x: {distribution: uniform, value: 3}}", "read as a constant"},
      {"{x: {distribution: q_uniform, min: 1, max: 64, q: 8}}", "can be 0"},
      {"{x: {distribution: log_uniform, min: 1, max: 2}}", "draws from 2.7183 to 7.3891"},
      {"{a: {values: [p, q]}, x: {value: 1, when: \"a == 'r'\"}}", "x is absent from all"},
      {"{a: {values: [0, 2]}, x: {expr: 1 / a}}", "are left out"}};
  for (const auto& [parameters, notice] : cases) {
    EXPECT_THAT(parse(file_with(parameters)).notices, ElementsAre(HasSubstr(notice)));
  }
}

}  // namespace
}  // namespace sweep
