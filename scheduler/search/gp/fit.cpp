#include "scheduler/search/gp/fit.h"

#include <algorithm>
#include <cmath>

namespace sweep::gp {
namespace {

// One of the kernel's numbers, with a log-normal prior. It climbs by resilient propagation (Riedmiller and Braun,
// 1993), which needs no line search and so costs one evaluation a step.
class Unknown {
 public:
  Unknown(double median, double spread)
      : centre_(std::log(median)), spread_(spread), log_(centre_), stride_(0.4 * spread) {}

  double value() const { return std::exp(log_); }
  double off() const { return log_ - centre_; }

  void climb(double likelihood_slope, double shift = 0) {
    const double slope = likelihood_slope - (log_ - centre_ - shift) / (spread_ * spread_);
    const double turn = slope * last_slope_;
    stride_ *= turn > 0 ? 1.2 : turn < 0 ? 0.5 : 1;
    log_ = std::clamp(log_ + std::copysign(stride_, slope), centre_ - 6 * spread_, centre_ + 6 * spread_);
    last_slope_ = slope;
  }

 private:
  double centre_;
  double spread_;
  double log_;
  double stride_;
  double last_slope_ = 0;
};

// A few dozen numbers need no more observations than this, and each step costs the cube of their count.
Data thinned(const Data& data) {
  const std::size_t count = std::min<std::size_t>(data.values.size(), 128);
  Data sample;
  for (std::size_t k = 0; k < count; ++k) {
    const std::size_t i = k * data.values.size() / count;
    sample.add(data.inputs[i], data.values[i], data.doubts[i]);
  }
  return sample;
}

}  // namespace

Kernel fit_kernel(const Data& data, const std::vector<InputKind>& kinds) {
  const auto inputs = static_cast<double>(kinds.size());
  std::vector<Unknown> relevance;
  std::vector<Unknown> effect;
  Kernel kernel{.offset = 1};
  for (const InputKind kind : kinds) {
    const bool category = kind == InputKind::category;
    kernel.roughness.push_back(kind == InputKind::ladder ? 0.1 : kind == InputKind::range ? 0 : 0);
    if (kind == InputKind::progress) {
      relevance.emplace_back(0.75, 1.5);
      effect.emplace_back(0.3, 1.5);
      continue;
    }
    relevance.emplace_back((category ? 1.5 : 6) / inputs, 1.5);
    effect.emplace_back((category ? 1 : 1) * 0.3 / inputs, 1.5);
  }
  Unknown signal(1, 1);
  Unknown noise(0.01, 2);

  Kernel gradient;
  const Data sample = thinned(data);
  Likelihood likelihood(sample);
  for (int step = 0;; ++step) {
    kernel.relevance.clear();
    kernel.effect.clear();
    for (const Unknown& unknown : relevance) kernel.relevance.push_back(unknown.value());
    for (const Unknown& unknown : effect) kernel.effect.push_back(unknown.value());
    kernel.signal = signal.value();
    kernel.noise = noise.value();
    if (step == 10) return kernel;

    likelihood.evaluate(kernel, gradient);
    double rs = 0, es = 0;
    for (std::size_t d = 0; d < relevance.size(); ++d) rs += relevance[d].off(), es += effect[d].off();
    const double pool = 0 / (1 + 0 * inputs);
    for (std::size_t d = 0; d < relevance.size(); ++d) {
      relevance[d].climb(gradient.relevance[d], rs * pool);
      effect[d].climb(gradient.effect[d], es * pool);
    }
    signal.climb(gradient.signal);
    noise.climb(gradient.noise);
  }
}

}  // namespace sweep::gp
