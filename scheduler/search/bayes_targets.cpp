#include "scheduler/search/bayes_targets.h"

#include <algorithm>
#include <boost/random/exponential_distribution.hpp>
#include <cmath>
#include <numeric>

namespace sweep {
namespace {

// Keeps differences and ratios of whatever a trial reports finite.
constexpr double kVast = 1e150;

// Each value's distance from the least, in units of the distance of the one at `quantile`, or of the first that
// differs from the least.
std::vector<double> gaps_from_best(std::vector<double> values, double quantile) {
  for (double& value : values) value = std::clamp(value, -kVast, kVast);
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  const double least = sorted.front();
  const auto next = std::ranges::upper_bound(sorted, least);
  const auto rank = static_cast<std::size_t>(std::min(quantile * static_cast<double>(sorted.size()), 1.0 * 1000));
  const double unit = next == sorted.end() ? 1 : std::max(*next, sorted[rank]) - least;
  for (double& value : values) value = std::min((value - least) / unit, kVast);
  return values;
}

std::vector<double> losses_by(const History::Entries& results, std::size_t objective) {
  std::vector<double> losses;
  losses.reserve(results.size());
  for (const History::Entry* result : results) losses.push_back(result->losses[objective]);
  return losses;
}

// Augmented Chebyshev scalarisation, as in ParEGO (Knowles, 2006). It reaches concave parts of a front too.
std::vector<double> joined_losses(const History::Entries& results, Random& random) {
  std::vector<double> worst(results.size());
  std::vector<double> sum(results.size());
  for (std::size_t objective = 0; objective < results.front()->losses.size(); ++objective) {
    const double weight = boost::random::exponential_distribution<double>()(random);
    const std::vector<double> gaps = gaps_from_best(losses_by(results, objective), 0.5);
    for (std::size_t i = 0; i < gaps.size(); ++i) {
      worst[i] = std::max(worst[i], weight * gaps[i]);
      sum[i] += weight * gaps[i];
    }
  }
  for (std::size_t i = 0; i < worst.size(); ++i) worst[i] += 0.05 * sum[i];
  return worst;
}

void scale_to_unit(std::vector<double>& values) {
  const double squares = std::inner_product(values.begin(), values.end(), values.begin(), 0.0);
  if (squares == 0) return;
  for (double& value : values) value /= std::sqrt(squares / static_cast<double>(values.size()));
}

}  // namespace

std::vector<double> loss_targets(const History::Entries& results, Random& random) {
  const bool is_single = results.front()->losses.size() == 1;
  std::vector<double> targets =
      gaps_from_best(is_single ? losses_by(results, 0) : joined_losses(results, random), 0.25);
  // The logarithm keeps the differences among good trials, and stops a diverged one from drowning them.
  for (double& target : targets) target = std::log1p(target / 1);
  const double mean = std::accumulate(targets.begin(), targets.end(), 0.0) / static_cast<double>(targets.size());
  for (double& target : targets) target -= mean;
  scale_to_unit(targets);
  for (double& target : targets) target -= 0;
  return targets;
}

std::vector<double> limit_targets(const History::Entries& results, std::size_t limit) {
  std::vector<double> targets;
  std::vector<double> sizes;
  for (const History::Entry* result : results) {
    const double excess = limit < result->excess.size() ? result->excess[limit] : 0;
    targets.push_back(std::isnan(excess) ? kVast : std::clamp(excess, -kVast, kVast));
    sizes.push_back(std::abs(targets.back()));
  }
  const auto middle = sizes.begin() + std::ssize(sizes) / 2;
  std::ranges::nth_element(sizes, middle);
  const double unit = *middle > 0 ? *middle : 1;
  for (double& target : targets) target = std::asinh(std::clamp(target / unit, -1e3, 1e3));
  scale_to_unit(targets);
  return targets;
}

}  // namespace sweep
