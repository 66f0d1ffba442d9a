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

// Expected improvement is known to be too greedy, so the model's doubt is widened: further where a poor guess is
// stopped early, and so costs little.
constexpr double kBoldness = 1.15;
constexpr double kBoldnessWithStopping = 1.5;
// The sweep's result is the best loss reported, so a lucky one counts for something.
constexpr double kShareOfNoise = 0.7;

// Where losses fall towards a region that fails, the improvement expected inside it outweighs any plain chance of
// failing. So the promise falls steeply once more than this share of the trials nearby fail.
constexpr double kBearableFailures = 0.3;
constexpr double kFailureAversion = 20;
// Once the edge of such a region is found, nothing is left to gain on its safe side. Exploring then beats failing.
constexpr double kLeastLogGain = -9;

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
    has_failed.push_back(2 * ((result->losses.empty() ? 1 : 0) - kBearableFailures));
  }
  if (!failed.empty()) failures_ = hazard_of(results, has_failed, gp::Noise::large, pending);
  if (scored.empty()) return;
  for (std::size_t limit = 0; limit < spec.limits.size(); ++limit) {
    limits_.push_back(hazard_of(scored, limit_targets(scored, limit), gp::Noise::unknown, pending));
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

gp::Process Promise::hazard_of(const History::Entries& results, const std::vector<double>& targets, gp::Noise noise,
                               const History::Entries& pending) const {
  gp::Process hazard = gp::fit_values(data_of(results, targets), inputs_.kinds(), noise);
  const double least = std::ranges::min(targets);
  if (least <= 0 || pending.empty()) return hazard;
  // Until some trial is safe, the search follows the hazards alone, and must not send every worker to one point.
  gp::Data data = hazard.data();
  for (gp::Input& input : inputs_of(pending)) data.add(std::move(input), least);
  return {hazard.kernel(), std::move(data)};
}

void Promise::learn_losses(const History::Entries& scored, const History::Entries& failed,
                           const History::Entries& pending, Random& random) {
  if (std::ranges::none_of(scored, &History::Entry::keeps_limits)) return;
  losses_ = gp::fit_gaps(data_of(scored, loss_gaps(scored, random)), inputs_.kinds());
  gp::Data data = losses_->data();
  std::vector<std::size_t> order(scored.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](std::size_t i) { return std::pair(data.values[i], i); });
  const double median = data.values[order[order.size() / 2]];

  std::erase_if(order, [&](std::size_t i) { return !scored[i]->keeps_limits(); });
  for (const std::size_t i : order) {
    if (leaders_.size() < kLeaderCount) leaders_.push_back(scored[i]->point);
  }
  const auto own = std::ranges::find_if(order, [&](std::size_t i) { return scored[i]->id > 0; });
  best_ = data.values[own == order.end() ? order.front() : *own];

  // Where trials fail, the model would stay unsure, and so hopeful, for ever. A failure is taken as a poor loss, but
  // no poorer than the scores around it allow: it may have had nothing to do with the parameters.
  std::vector<gp::Input> inputs = inputs_of(failed);
  std::vector<gp::Belief> beliefs = losses_->predict(inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const double outcome = std::min(beliefs[i].mean + 2 * std::sqrt(beliefs[i].variance), median);
    data.add(std::move(inputs[i]), std::max(outcome, beliefs[i].mean));
  }
  if (!failed.empty()) losses_ = gp::Process(losses_->kernel(), data);
  if (pending.empty()) return;

  // A running trial is taken to end exactly as predicted, which leaves nothing to gain beside it, not even by luck.
  inputs = inputs_of(pending);
  beliefs = losses_->predict(inputs);
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    best_ = std::min(best_, beliefs[i].mean);
    data.add(std::move(inputs[i]), beliefs[i].mean);
  }
  data.exact_count = pending.size();
  losses_ = gp::Process(losses_->kernel(), std::move(data));
}

std::vector<double> Promise::of(std::span<const Point> points) const {
  std::vector<gp::Input> inputs;
  inputs.reserve(points.size());
  for (const Point& point : points) inputs.push_back(inputs_.of_new_trial(point));
  std::vector<double> promises(points.size());
  if (losses_) {
    const double luck = losses_->data().exact_count == 0 ? kShareOfNoise * losses_->kernel().noise : 0;
    const double boldness = inputs_.has_stopped() ? kBoldnessWithStopping : kBoldness;
    const std::vector<gp::Belief> beliefs = losses_->predict(inputs);
    for (std::size_t i = 0; i < points.size(); ++i) {
      const double spread = boldness * std::sqrt(beliefs[i].variance + luck);
      const double log_gain = log_expected_gain((best_ - beliefs[i].mean) / spread);
      promises[i] = std::log(spread) + (failures_ ? std::max(log_gain, kLeastLogGain) : log_gain);
    }
  }
  if (failures_) {
    const std::vector<gp::Belief> beliefs = failures_->predict(inputs);
    for (std::size_t i = 0; i < points.size(); ++i) {
      promises[i] -= beliefs[i].mean + kFailureAversion * std::max(beliefs[i].mean, 0.0);
    }
  }
  for (const gp::Process& limit : limits_) {
    const std::vector<gp::Belief> beliefs = limit.predict(inputs);
    for (std::size_t i = 0; i < points.size(); ++i) {
      promises[i] += log_chance_below(-beliefs[i].mean / std::sqrt(beliefs[i].variance + limit.kernel().noise));
    }
  }
  return promises;
}

}  // namespace sweep
