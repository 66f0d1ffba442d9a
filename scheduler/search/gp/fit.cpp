#include "scheduler/search/gp/fit.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "scheduler/search/gp/warp.h"

namespace sweep::gp {
namespace {

// A number with a normal prior. It climbs by resilient propagation (Riedmiller and Braun, 1993), which needs no line
// search and so costs one evaluation a step.
class Unknown {
 public:
  Unknown(double mean, double deviation) : mean_(mean), deviation_(deviation), value_(mean), stride_(0.4 * deviation) {}

  double value() const { return value_; }

  void climb(double likelihood_slope) {
    const double slope = likelihood_slope - (value_ - mean_) / (deviation_ * deviation_);
    const double turn = slope * last_slope_;
    if (turn != 0) stride_ *= turn > 0 ? 1.3 : 0.5;
    const double reach = 7 * deviation_;
    value_ = std::clamp(value_ + std::copysign(stride_, slope), mean_ - reach, mean_ + reach);
    last_slope_ = slope;
  }

 private:
  double mean_;
  double deviation_;
  double value_;
  double stride_;
  double last_slope_ = 0;
};

// The priors in this file were chosen together, with bench/search. Each is given by its median.
struct InputPrior {
  double relevance = 0;
  double effect = 0;
  double roughness = 0;  // not fitted
};

// Dividing by the number of parameters keeps two random points about as alike, however many there are.
InputPrior prior_of(InputKind kind, double parameter_count) {
  switch (kind) {
    case InputKind::range:
      return {8 / parameter_count, 0.15 / parameter_count};
    case InputKind::ladder:
      return {8 / parameter_count, 0.15 / parameter_count, 0.08};
    case InputKind::category:
      return {1 / parameter_count, 0.15 / parameter_count};
    case InputKind::tally:
      return {0.3, 0.05};
    case InputKind::progress:
      return {1.2, 0.05};
  }
  return {};
}

// A kernel on its way to the most probable one. The unknowns are logarithms.
class KernelClimb {
 public:
  KernelClimb(const std::vector<InputKind>& kinds, Noise noise)
      : noise_(noise == Noise::unknown ? Unknown(std::log(0.002), 2) : Unknown(std::log(0.3), 0.15)) {
    const std::ptrdiff_t parameter_count = std::ssize(kinds) - std::ranges::count(kinds, InputKind::tally);
    for (const InputKind kind : kinds) {
      const InputPrior prior = prior_of(kind, static_cast<double>(parameter_count));
      relevance_.emplace_back(std::log(prior.relevance), 1.2);
      effect_.emplace_back(std::log(prior.effect), 1.5);
      roughness_.push_back(prior.roughness);
    }
  }

  Kernel kernel() const {
    Kernel kernel{
        .roughness = roughness_, .signal = std::exp(signal_.value()), .noise = std::exp(noise_.value()), .offset = 0.1};
    for (const Unknown& unknown : relevance_) kernel.relevance.push_back(std::exp(unknown.value()));
    for (const Unknown& unknown : effect_) kernel.effect.push_back(std::exp(unknown.value()));
    return kernel;
  }

  void climb(const Kernel& gradient) {
    for (std::size_t d = 0; d < relevance_.size(); ++d) {
      relevance_[d].climb(gradient.relevance[d]);
      effect_[d].climb(gradient.effect[d]);
    }
    signal_.climb(gradient.signal);
    noise_.climb(gradient.noise);
  }

 private:
  std::vector<Unknown> relevance_;
  std::vector<Unknown> effect_;
  std::vector<double> roughness_;
  Unknown signal_{std::log(0.8), 0.8};
  Unknown noise_;
};

// A few dozen unknowns need no more observations than this, and each step costs the cube of their count.
constexpr std::size_t kMostFitted = 3 * kLanes;

int steps_for(const Data& sample) { return sample.values.size() <= 2 * kLanes ? 18 : 14; }

Data thinned(const Data& data) {
  const std::size_t count = std::min(data.values.size(), kMostFitted);
  Data sample;
  for (std::size_t k = 0; k < count; ++k) {
    const std::size_t i = k * data.values.size() / count;
    sample.add(data.inputs[i], data.values[i]);
  }
  return sample;
}

}  // namespace

Process fit_values(Data data, const std::vector<InputKind>& kinds, Noise noise) {
  const Data sample = thinned(data);
  Likelihood likelihood(sample.inputs);
  KernelClimb kernel(kinds, noise);
  for (int step = 0; step < steps_for(sample); ++step)
    kernel.climb(likelihood.at(kernel.kernel(), sample.values).by_kernel);
  return {kernel.kernel(), std::move(data)};
}

Process fit_gaps(Data data, const std::vector<InputKind>& kinds) {
  const Data sample = thinned(data);
  Likelihood likelihood(sample.inputs);
  KernelClimb kernel(kinds, Noise::unknown);
  Unknown log_unit(0, 1);
  Unknown power(-0.15, 0.25);
  const auto warped = [&](const Data& gaps, double more_log_unit, double more_power) {
    Warped result =
        warp(gaps.values, std::exp(log_unit.value() + more_log_unit), std::min(power.value(), 1.0) + more_power);
    // Far from all trials, a prediction returns to 0. With 0 a poor loss, the search is not drawn to the corners of
    // the space merely because nothing is known there.
    for (double& value : result.values) value -= 1;
    return result;
  };
  for (int step = 0; step < steps_for(sample); ++step) {
    constexpr double kNudge = 1e-6;
    const Warped here = warped(sample, 0, 0);
    const Likelihood::Gradient gradient = likelihood.at(kernel.kernel(), here.values);
    const auto slope_towards = [&](const Warped& there) {
      double gain = 0;
      for (std::size_t i = 0; i < here.values.size(); ++i) {
        gain += gradient.by_value[i] * (there.values[i] - here.values[i]) + there.log_slope - here.log_slope;
      }
      return gain / kNudge;
    };
    const double by_log_unit = slope_towards(warped(sample, kNudge, 0));
    power.climb(slope_towards(warped(sample, 0, kNudge)));
    log_unit.climb(by_log_unit);
    kernel.climb(gradient.by_kernel);
  }
  data.values = warped(data, 0, 0).values;
  return {kernel.kernel(), std::move(data)};
}

}  // namespace sweep::gp
