#include "scheduler/search/gp/process.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "scheduler/search/gp/fit.h"
#include "scheduler/search/gp/warp.h"
#include "support/random.h"

namespace sweep::gp {
namespace {

// Two ranges and a category of three, of which only the first range matters.
Data wavy_data(std::size_t size, double noise = 0) {
  Random random(size);
  std::uniform_real_distribution<double> uniform;
  Data data;
  for (std::size_t i = 0; i < size; ++i) {
    const Input input{uniform(random), uniform(random), std::floor(3 * uniform(random))};
    data.add(input, std::sin(6 * input[0]) + noise * std::normal_distribution<double>()(random));
  }
  return data;
}

const std::vector kWavyKinds{InputKind::range, InputKind::range, InputKind::category};

Kernel some_kernel() {
  return {.relevance = {6, 2, 0.5},
          .effect = {0.2, 0.1, 0.3},
          .roughness = {0, 0.1, 0},
          .signal = 0.8,
          .noise = 0.05,
          .offset = 0.1};
}

TEST(Kernel, IsMaternAtAnyDistance) {
  for (int power = -50; power < 80; ++power) {
    const double relevance = std::pow(1.3, power);
    const std::vector<Input> inputs{{0.25}, {0.75}};
    Panel rows(1);
    Kernel{.relevance = {relevance}, .effect = {0}, .roughness = {0}}.covary(inputs, transpose(inputs), rows);
    const double r = std::sqrt(5 * relevance) / 2;
    EXPECT_NEAR(rows[0][1], (1 + r + r * r / 3) * std::exp(-r), 1e-12) << relevance;
  }
}

// Sizes on both sides of each panel's edge.
class ProcessOfSize : public testing::TestWithParam<std::size_t> {};
INSTANTIATE_TEST_SUITE_P(Sizes, ProcessOfSize, testing::Values(1, 2, 31, 32, 33, 64, 75));

// Conditioning on one observation after another needs no factorisation.
TEST_P(ProcessOfSize, AgreesWithConditioningStepByStep) {
  const Kernel kernel = some_kernel();
  const Data data = wavy_data(GetParam());
  const std::vector<Input> queries = wavy_data(40).inputs;
  std::vector<Input> all = data.inputs;
  all.insert(all.end(), queries.begin(), queries.end());
  std::vector<std::vector<double>> covariance;
  for (const Input& input : all) {
    Panel rows(all.size());
    kernel.covary(all, transpose({&input, 1}), rows);
    covariance.emplace_back();
    for (const Lanes& row : rows) covariance.back().push_back(row[0]);
  }
  std::vector<double> mean(all.size());
  double log_probability = 0;
  for (std::size_t k = 0; k < GetParam(); ++k) {
    const std::vector<double> column = covariance[k];
    const double variance = column[k] + kernel.noise;
    const double surprise = data.values[k] - mean[k];
    log_probability -= (surprise * surprise / variance + std::log(variance)) / 2;
    for (std::size_t i = 0; i < all.size(); ++i) {
      mean[i] += column[i] * surprise / variance;
      for (std::size_t j = 0; j < all.size(); ++j) covariance[i][j] -= column[i] * column[j] / variance;
    }
  }

  const std::vector<Belief> beliefs = Process(kernel, data).predict(queries);
  ASSERT_EQ(beliefs.size(), queries.size());
  for (std::size_t q = 0, i = GetParam(); q < queries.size(); ++q, ++i) {
    EXPECT_NEAR(beliefs[q].mean, mean[i], 1e-9);
    EXPECT_NEAR(beliefs[q].variance, covariance[i][i], 1e-9);
  }
  EXPECT_NEAR(Likelihood(data.inputs).at(kernel, data.values).log_probability, log_probability, 1e-8);
}

TEST_P(ProcessOfSize, GradientAgreesWithFiniteDifferences) {
  Data data = wavy_data(GetParam(), 0.1);
  Kernel kernel = some_kernel();
  Likelihood likelihood(data.inputs);
  const Likelihood::Gradient gradient = likelihood.at(kernel, data.values);
  const auto slope_by_log = [&](double& number) {
    constexpr double kStep = 1e-4;
    const double original = number;
    number = original * std::exp(kStep);
    const double above = likelihood.at(kernel, data.values).log_probability;
    number = original * std::exp(-kStep);
    const double below = likelihood.at(kernel, data.values).log_probability;
    number = original;
    return (above - below) / (2 * kStep);
  };
  EXPECT_NEAR(gradient.by_kernel.signal, slope_by_log(kernel.signal), 1e-5);
  EXPECT_NEAR(gradient.by_kernel.noise, slope_by_log(kernel.noise), 1e-5);
  for (std::size_t d = 0; d < 3; ++d) {
    EXPECT_NEAR(gradient.by_kernel.relevance[d], slope_by_log(kernel.relevance[d]), 1e-5);
    EXPECT_NEAR(gradient.by_kernel.effect[d], slope_by_log(kernel.effect[d]), 1e-5);
  }
  EXPECT_NEAR(gradient.by_value.back() * data.values.back(), slope_by_log(data.values.back()), 1e-5);
}

TEST(Fit, FindsWhichInputMattersAndHowNoisyItIs) {
  const Kernel kernel = fit_values(wavy_data(100, 0.2), kWavyKinds).kernel();
  EXPECT_GT(kernel.relevance[0], 5 * kernel.relevance[1]);
  EXPECT_NEAR(std::sqrt(kernel.noise), 0.2, 0.07);
  EXPECT_LT(fit_values(wavy_data(100), kWavyKinds).kernel().noise, 1e-4);
}

TEST(Warp, KeepsTheOrderAndGivesUnitVariance) {
  for (const double power : {-0.5, 0.0, 1.0}) {
    const std::vector<double> values = warp({0, 0.5, 3, 1e6}, 2, power).values;
    EXPECT_TRUE(std::ranges::is_sorted(values));
    EXPECT_NEAR(std::hypot(std::hypot(values[0], values[1]), values[2], values[3]), 2, 1e-12);
  }
  EXPECT_EQ(warp({0, 0, 0}, 1, 0).values, std::vector<double>(3));
}

}  // namespace
}  // namespace sweep::gp
