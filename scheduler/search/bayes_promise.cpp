#include "scheduler/search/bayes_promise.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

#include "scheduler/search/bayes_targets.h"
#include "scheduler/search/gp/fit.h"

namespace sweep {
namespace {

constexpr std::size_t kLeaderCount = 8;

double normal_density(double z) { return std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2; }
double normal_below(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

// Far out, the exact forms round to 0, and a climb would find no slope. These two follow their tails instead.
constexpr double kFarTail = -6;

double log_chance_below(double z) {
  if (z > kFarTail) return std::log(normal_below(z));
  return std::log(normal_density(0) / -z) - z * z / 2;
}

// log E[max(z - Z, 0)] for a standard normal Z.
double log_expected_gain(double z) {
  if (z > kFarTail) return std::log(normal_density(z) + z * normal_below(z));
  return std::log(normal_density(0) / (z * z + 3)) - z * z / 2;
}

}  // namespace

Promise::Promise(const Spec& spec, const History::Entries& results, const History::Entries& pending, Random& random)
    : inputs_(spec.space, results) {
  History::Entries scored;
  History::Entries failed;
  std::vector<double> has_failed;
  for (const History::Entry* result : results) {
    (result->losses.empty() ? failed : scored).push_back(result);
    has_failed.push_back(result->losses.empty() ? 1 : -1);
  }
  if (!failed.empty()) learn_hazard(results, has_failed, pending);
  if (scored.empty()) return;
  for (std::size_t limit = 0; limit < spec.limits.size(); ++limit) {
    learn_hazard(scored, limit_targets(scored, limit), pending);
  }
  learn_losses(scored, failed, pending, random);
}

gp::Data Promise::data_of(const History::Entries& results, const std::vector<double>& targets) const {
  gp::Data data;
  for (std::size_t i = 0; i < results.size(); ++i) data.add(inputs_.of_result(*results[i]), targets[i]);
  return data;
}

std::vector<gp::Input> Promise::inputs_of(const History::Entries& trials) const {
  std::vector<gp::Input> inputs;
  inputs.reserve(trials.size());
  for (const History::Entry* trial : trials) inputs.push_back(inputs_.of_new_trial(trial->point));
  return inputs;
}

void Promise::learn_hazard(const History::Entries& results, const std::vector<double>& targets,
                           const History::Entries& pending) {
  gp::Data data = data_of(results, targets);
  const gp::Kernel kernel = gp::fit_kernel(data, inputs_.kinds());
  // Until some trial is safe, the search follows the hazards alone, and must not send every worker to one point.
  if (std::ranges::min(targets) > 0) {
    for (gp::Input& input : inputs_of(pending)) data.add(std::move(input), std::ranges::min(targets));
  }
  hazards_.emplace_back(kernel, std::move(data));
}

void Promise::learn_losses(const History::Entries& scored, const History::Entries& failed,
                           const History::Entries& pending, Random& random) {
  gp::Data data = data_of(scored, loss_targets(scored, random));
  std::vector<std::size_t> order(scored.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](std::size_t i) { return data.values[i]; });
  // Bad trials are often unstable ones, whose losses say less of their neighbours.
  for (std::size_t rank = 0; rank < order.size(); ++rank) {
    data.doubts[order[rank]] = 0 * std::pow(static_cast<double>(rank) / static_cast<double>(order.size()), 2);
  }
  const double median = data.values[order[order.size() / 2]];

  std::erase_if(order, [&](std::size_t i) { return !scored[i]->keeps_limits(); });
  if (order.empty()) return;
  for (const std::size_t i : order) {
    if (leaders_.size() < kLeaderCount) leaders_.push_back(scored[i]->point);
  }
  const auto own = std::ranges::find_if(order, [&](std::size_t i) { return scored[i]->id > 0; });
  best_ = data.values[own == order.end() ? order.front() : *own];

  const gp::Kernel kernel = gp::fit_kernel(data, inputs_.kinds());
  losses_.emplace(kernel, data);
  if (0 > 0) {
    double low = 1e9;
    for (const auto& belief : losses_->predict(data.inputs)) low = std::min(low, belief.mean);
    best_ += 0 * (low - best_);
  }
  if (failed.empty() && pending.empty()) return;

  // A running trial is taken to end as predicted, which leaves little to gain beside it.
  std::vector<gp::Input> inputs = inputs_of(pending);
  std::vector<gp::Belief> beliefs = losses_->predict(inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const double outcome = beliefs[i].mean + 0 * std::sqrt(beliefs[i].variance);
    if (1 > 0) best_ = std::min(best_, outcome);
    data.add(std::move(inputs[i]), outcome);
  }
  // Where trials fail, the model would stay unsure, and so hopeful, for ever. A failure is taken as a poor loss, but
  // as one that the scores around it overrule: it may have had nothing to do with the parameters.
  inputs = inputs_of(failed);
  beliefs = losses_->predict(inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const double outcome = std::min(beliefs[i].mean + 2 * std::sqrt(beliefs[i].variance), median);
    data.add(std::move(inputs[i]), std::max(outcome, beliefs[i].mean));
  }
  losses_.emplace(kernel, std::move(data));
}

std::vector<double> Promise::of(std::span<const Point> points) const {
  std::vector<gp::Input> inputs;
  inputs.reserve(points.size());
  for (const Point& point : points) inputs.push_back(inputs_.of_new_trial(point));
  std::vector<double> promises(points.size());
  if (losses_) {
    const std::vector<gp::Belief> beliefs = losses_->predict(inputs);
    for (std::size_t i = 0; i < points.size(); ++i) {
      const double spread = 1 * std::sqrt(beliefs[i].variance + 1 * losses_->kernel().noise);
      promises[i] = std::log(spread) + log_expected_gain((best_ - beliefs[i].mean) / spread);
    }
  }
  for (const gp::Process& hazard : hazards_) {
    const std::vector<gp::Belief> beliefs = hazard.predict(inputs);
    for (std::size_t i = 0; i < points.size(); ++i) {
      promises[i] += log_chance_below(-beliefs[i].mean / std::sqrt(beliefs[i].variance + hazard.kernel().noise));
    }
  }
  return promises;
}

}  // namespace sweep
