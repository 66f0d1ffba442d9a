#include "scheduler/search/bayes_climb.h"

#include <algorithm>
#include <boost/random/normal_distribution.hpp>
#include <boost/random/uniform_01.hpp>
#include <cmath>
#include <limits>

namespace sweep {
namespace {

struct Foothold {
  Point point;
  double height = -std::numeric_limits<double>::infinity();
  int setbacks = 0;  // batches of moves from here that led nowhere higher
};

// Hill climbing by random moves, which serves every kind of parameter, condition and constraint alike.
class Climber {
 public:
  Climber(const Promise& promise, const Space& space, const TriedPoints& tried, Random& random)
      : promise_(promise), space_(space), tried_(tried), random_(random) {}

  std::optional<Point> run() {
    std::vector<Point> points = starting_points();
    std::vector<Foothold> footholds = best_open(points, kFootholds, Foothold().height);
    if (footholds.empty()) return std::nullopt;

    // One batch tries most neighbours of a point in a finite space.
    const int patience = space_.is_finite() ? 1 : 3;
    for (int round = 1; round <= kRounds; ++round) {
      for (Foothold& foothold : footholds) {
        if (foothold.setbacks < patience) ascend(foothold);
      }
      std::ranges::sort(footholds, std::greater(), &Foothold::height);
      if (round % 2 == 0) footholds.resize((footholds.size() + 1) / 2);
    }
    return footholds.front().point;
  }

 private:
  static constexpr std::size_t kRandomStarts = 4 * gp::kLanes;
  static constexpr std::size_t kStartsNearLeaders = 4 * gp::kLanes;
  static constexpr std::size_t kFootholds = 4;
  static constexpr int kRounds = 10;
  static constexpr std::size_t kMostMovesJoined = 12;
  static constexpr double kLongestReach = 0.5;
  static constexpr double kShortestReach = 0.002;
  static constexpr double kChanceOfAnotherChange = 0.4;

  double uniform() { return boost::random::uniform_01<double>()(random_); }

  std::vector<Point> starting_points() {
    const std::vector<Point>& leaders = promise_.leaders();
    std::vector<Point> points;
    while (!leaders.empty() && points.size() < kStartsNearLeaders) {
      const double draw = uniform();
      points.push_back(moved(leaders[static_cast<std::size_t>(draw * draw * static_cast<double>(leaders.size()))]));
    }
    while (points.size() < kStartsNearLeaders + kRandomStarts) points.push_back(space_.draw_any(random_()));
    return points;
  }

  // The highest open points above `floor`, the highest first.
  std::vector<Foothold> best_open(std::vector<Point>& points, std::size_t limit, double floor) const {
    const std::vector<double> heights = promise_.of(points);
    std::vector<std::size_t> order;
    for (std::size_t i = 0; i < points.size(); ++i) {
      if (heights[i] > floor) order.push_back(i);
    }
    std::ranges::sort(order, {}, [&](std::size_t i) { return std::pair(-heights[i], i); });
    std::vector<Foothold> best;
    for (const std::size_t i : order) {
      if (best.size() == limit) break;
      const bool is_repeat = !best.empty() && best.back().height == heights[i];  // as a rule, the same point again
      if (!is_repeat && tried_.is_open(points[i])) best.push_back({std::move(points[i]), heights[i]});
    }
    return best;
  }

  // Tries a batch of moves, and then the good ones together, which gains far more where there are many parameters.
  void ascend(Foothold& foothold) {
    std::vector<Point> points;
    points.reserve(gp::kLanes);
    for (std::size_t i = 0; i < gp::kLanes; ++i) points.push_back(moved(foothold.point));
    std::vector<Foothold> better = best_open(points, kMostMovesJoined, foothold.height);
    if (better.empty()) {
      ++foothold.setbacks;
      return;
    }

    points.clear();
    Point joined = better.front().point;
    for (std::size_t i = 1; i < better.size(); ++i) {
      for (std::size_t d = 0; d < joined.size(); ++d) {
        if (joined[d] == foothold.point[d]) joined[d] = better[i].point[d];
      }
      space_.snap(points.emplace_back(joined));
    }
    std::vector<Foothold> best = best_open(points, 1, better.front().height);
    foothold = std::move(best.empty() ? better.front() : best.front());
  }

  // The point with one or a few of its active parameters changed.
  Point moved(Point point) {
    const double reach = kLongestReach * std::pow(kShortestReach / kLongestReach, uniform());
    do {
      std::size_t d = random_() % point.size();
      for (std::size_t skipped = 0; skipped < point.size() && std::isnan(point[d]); ++skipped)
        d = (d + 1) % point.size();
      point[d] = moved(d, point[d], reach);
    } while (uniform() < kChanceOfAnotherChange);
    // A parameter that the move has made active may start anywhere.
    for (double& coordinate : point) {
      if (std::isnan(coordinate)) coordinate = uniform();
    }
    space_.snap(point);
    return point;
  }

  double moved(std::size_t d, double coordinate, double reach) {
    const Dimension& dimension = space_.dimensions()[d];
    const double step = reach * boost::random::normal_distribution<double>()(random_);
    if (!dimension.levels) return coordinate + step;
    const std::int64_t levels = *dimension.levels;
    const std::int64_t level = space_.level_of(d, coordinate);
    if (dimension.kind == Dimension::Kind::categorical) {
      return space_.coordinate_of(d, (level + 1 + static_cast<std::int64_t>(random_() % (levels - 1))) % levels);
    }
    if (space_.level_of(d, coordinate + step) != level) return coordinate + step;
    const bool goes_up = level == 0 || (step > 0 && level + 1 < levels);
    return space_.coordinate_of(d, goes_up ? level + 1 : level - 1);
  }

  const Promise& promise_;
  const Space& space_;
  const TriedPoints& tried_;
  Random& random_;
};

}  // namespace

std::optional<Point> climb(const Promise& promise, const Space& space, const TriedPoints& tried, Random& random) {
  return Climber(promise, space, tried, random).run();
}

}  // namespace sweep
