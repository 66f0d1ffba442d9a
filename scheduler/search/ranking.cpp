#include "scheduler/search/ranking.h"

#include <algorithm>
#include <boost/random/exponential_distribution.hpp>
#include <cmath>

#include "support/random.h"

namespace sweep {
namespace {

// For each value, how many are lower.
std::vector<double> ranks_of(std::vector<double> values) {
  std::vector<double> sorted = values;
  std::ranges::sort(sorted);
  for (double& value : values) value = static_cast<double>(std::ranges::lower_bound(sorted, value) - sorted.begin());
  return values;
}

template <typename Value>
std::vector<double> ranks_by(const History::Entries& entries, Value value_of) {
  std::vector<double> values(entries.size());
  std::ranges::transform(entries, values.begin(), value_of);
  return ranks_of(std::move(values));
}

// The augmented Chebyshev function of ParEGO (Knowles, 2006), which reaches the hollow parts of a front too.
std::vector<double> blended_losses(const History::Entries& entries, std::uint64_t seed) {
  std::vector<double> blend(entries.size(), 0.0);
  const std::size_t objective_count = entries.empty() ? 0 : entries[0]->losses.size();
  if (objective_count == 1) {
    std::ranges::transform(entries, blend.begin(), [](const auto* entry) { return entry->losses[0]; });
    return blend;
  }
  Random random(seed);
  std::vector<double> largest(entries.size(), 0.0);
  for (std::size_t k = 0; k < objective_count; ++k) {
    const double weight = boost::random::exponential_distribution<double>()(random);
    const std::vector<double> ranks = ranks_by(entries, [&](const auto* entry) { return entry->losses[k]; });
    for (std::size_t i = 0; i < entries.size(); ++i) {
      largest[i] = std::max(largest[i], weight * ranks[i]);
      blend[i] += 0.3 * weight * ranks[i];
    }
  }
  std::ranges::transform(blend, largest, blend.begin(), std::plus());
  return blend;
}

std::vector<double> summed_excess_ranks(const History::Entries& entries) {
  std::size_t limit_count = 0;
  for (const auto* entry : entries) limit_count = std::max(limit_count, entry->excess.size());
  std::vector<double> sums(entries.size(), 0.0);
  for (std::size_t k = 0; k < limit_count; ++k) {
    const auto excess_of = [&](const auto* entry) {
      const double excess = k < entry->excess.size() ? entry->excess[k] : 0.0;
      return std::isnan(excess) ? HUGE_VAL : std::max(excess, 0.0);
    };
    std::ranges::transform(sums, ranks_by(entries, excess_of), sums.begin(), std::plus());
  }
  return sums;
}

void append_in_order(History::Entries& ordered, const History::Entries& entries, const std::vector<double>& keys) {
  std::vector<std::pair<double, std::size_t>> order(entries.size());
  for (std::size_t i = 0; i < entries.size(); ++i) order[i] = {keys[i], i};
  std::ranges::sort(order);
  for (const auto& [key, i] : order) ordered.push_back(entries[i]);
}

}  // namespace

History::Entries best_first(const History::Entries& entries, std::uint64_t seed) {
  History::Entries within;
  History::Entries beyond;
  History::Entries failed;
  for (const auto* entry : entries)
    (entry->losses.empty() ? failed : entry->keeps_limits() ? within : beyond).push_back(entry);
  History::Entries ordered;
  ordered.reserve(entries.size());
  append_in_order(ordered, within, blended_losses(within, seed));
  append_in_order(ordered, beyond, summed_excess_ranks(beyond));
  ordered.insert(ordered.end(), failed.begin(), failed.end());
  return ordered;
}

}  // namespace sweep
