#include "scheduler/search/bayes_targets.h"

#include <algorithm>
#include <boost/random/exponential_distribution.hpp>
#include <cmath>
#include <numeric>

namespace sweep {
namespace {

// Keeps differences and ratios of whatever a trial reports finite.
constexpr double kVast = 1e140;

// Each value's distance from the least, in units of the distance of the one at `quantile`, or of the first that
// differs from the least.
std::vector<double> gaps_from_best(std::vector<double> values, double quantile) {
  for (double& value : values) value = std::clamp(value, -kVast, kVast);
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  const double least = sorted.front();
  const auto next = std::ranges::upper_bound(sorted, least);
  const auto rank = static_cast<std::size_t>(quantile * static_cast<double>(sorted.size()));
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

std::vector<double> loss_gaps(const History::Entries& results, Random& random) {
  const bool is_single = results.front()->losses.size() == 1;
  return gaps_from_best(is_single ? losses_by(results, 0) : joined_losses(results, random), 0.33);
}

std::vector<double> limit_targets(const History::Entries& results, std::size_t limit) {
  std::vector<double> targets;
  std::vector<double> sizes;
  for (const History::Entry* result : results) {
    const double excess = result->excess.at(limit);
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
