#include "scheduler/search/tpe.h"

#include <algorithm>
#include <cmath>

#include "scheduler/search/learning.h"
#include "scheduler/search/parzen.h"
#include "scheduler/search/ranking.h"
#include "scheduler/search/sobol.h"

namespace sweep {
namespace {

constexpr std::size_t kOpeningTrials = 8;
constexpr std::size_t kTpeResults = 200;  // bounds the time of a suggestion
constexpr std::size_t kTpePending = 64;
constexpr double kEliteShare = 0.15;
constexpr std::size_t kLargestElite = 25;
constexpr int kCandidates = 32;
constexpr double kFailureWidth = 0.15;

// Falling with the rank, with a mean of 1.
Eigen::ArrayXf elite_weights(std::size_t count) {
  Eigen::ArrayXf weights(count);
  for (std::size_t i = 0; i < count; ++i) weights[i] = std::pow(std::log((count + 1.0) / (i + 1.0)), 1.5);
  return weights / weights.mean();
}

// Of the trials in which the parameter is present.
double weighted_variance(const History::Entries& entries, const Eigen::ArrayXf& weights, std::size_t dimension) {
  double total = 0;
  double sum = 0;
  double squares = 0;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const double x = entries[i]->point[dimension];
    if (std::isnan(x)) continue;
    total += weights[i];
    sum += weights[i] * x;
    squares += weights[i] * x * x;
  }
  return total > 0 ? std::max(0.0, squares - sum * sum / total) / total : 1.0 / 12;
}

// A kernel is narrow where the best trials agree, down to a floor that sinks as trials come in. Both densities use the
// same widths, so that what a kernel loses beyond the ends of a range cancels in their ratio.
Parzen::Widths kernel_widths(const Space& space, const History::Entries& elite, const Eigen::ArrayXf& weights,
                             double trial_count) {
  Parzen::Widths widths(space.dimensions().size());
  const double floor = 0.75 * std::sqrt(widths.size()) / trial_count;
  for (std::size_t d = 0; d < widths.size(); ++d) {
    const Dimension& dimension = space.dimensions()[d];
    if (dimension.kind == Dimension::Kind::categorical) {
      widths[d] = 0.1 + 1 / (elite.size() + 1.0);
      continue;
    }
    const double width = std::sqrt(weighted_variance(elite, weights, d) / 2 + floor * floor);
    const double to_next_level = dimension.levels ? 0.55 / static_cast<double>(*dimension.levels) : 0;
    widths[d] = std::clamp(width, to_next_level, 0.4);
  }
  return widths;
}

class TpeSearch final : public LearningSearch {
 public:
  explicit TpeSearch(const Spec& spec) : LearningSearch(spec), sequence_(spec.space.dimensions().size(), spec.seed) {}

 private:
  std::optional<Point> propose(TrialId id, Random& random) override {
    const Space& space = spec_.space;
    History::Entries others = best_first(history_.results(kTpeResults), random());
    const std::size_t scored = std::ranges::count_if(others, [](const auto* entry) { return !entry->losses.empty(); });
    if (others.size() < kOpeningTrials || scored == 0) {
      Point point = sequence_.at(id - 1);
      space.snap(point);
      return point;
    }

    const auto result_count = static_cast<double>(others.size());
    const std::size_t elite_count =
        std::min({scored, kLargestElite, static_cast<std::size_t>(std::ceil(kEliteShare * result_count))});
    const History::Entries elite(others.begin(), others.begin() + elite_count);
    const History::Entries failed(others.begin() + scored, others.end());
    others.erase(others.begin(), others.begin() + elite_count);
    // Running trials count as poor ones, which keeps the next from landing beside them.
    for (const auto* entry : history_.pending(kTpePending)) others.push_back(entry);

    const Eigen::ArrayXf weights = elite_weights(elite_count);
    Parzen::Widths widths = kernel_widths(space, elite, weights, std::max(result_count, static_cast<double>(id)));
    const Parzen good(space, elite, weights, widths);
    const Parzen poor(space, others, Eigen::ArrayXf::Ones(std::ssize(others)), widths);
    if (failed.empty()) return best_candidate(good, random, [&](const Point& x) { return poor.log_density(x); });

    // Failures fill whole regions, in which narrow kernels would leave gaps that look unexplored.
    for (double& width : widths) width = std::max(width, kFailureWidth);
    const Parzen failing(space, failed, Eigen::ArrayXf::Ones(std::ssize(failed)), widths);
    return best_candidate(good, random,
                          [&](const Point& x) { return std::max(poor.log_density(x), failing.log_density(x)); });
  }

  template <typename LogDensity>
  std::optional<Point> best_candidate(const Parzen& good, Random& random, LogDensity poor) {
    std::optional<Point> best;
    double best_ratio = -HUGE_VAL;
    for (int draws = 0, candidates = 0; candidates < kCandidates && draws < 10 * kCandidates; ++draws) {
      Point point = good.sample(random);
      spec_.space.snap(point);
      if (!history_.tried().is_open(point)) continue;
      ++candidates;
      const double ratio = good.log_density(point) - poor(point);
      if (ratio > best_ratio) {
        best_ratio = ratio;
        best = std::move(point);
      }
    }
    return best;
  }

  SobolSequence sequence_;
};

}  // namespace

std::unique_ptr<Search> make_tpe_search(const Spec& spec) { return std::make_unique<TpeSearch>(spec); }

}  // namespace sweep
