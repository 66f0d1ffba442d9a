#include "scheduler/search/parzen.h"

#include <boost/random/normal_distribution.hpp>
#include <boost/random/uniform_01.hpp>
#include <cmath>
#include <numbers>

namespace sweep {
namespace {

constexpr float kUniformWeight = 0.5;  // where a kernel has 1 on average

bool is_categorical(const Space& space, std::size_t d) {
  return space.dimensions()[d].kind == Dimension::Kind::categorical;
}

}  // namespace

Parzen::Parzen(const Space& space, const History::Entries& centres, Eigen::ArrayXf weights, Widths widths)
    : space_(space),
      centres_(centres.size(), widths.size()),
      weights_(std::move(weights)),
      total_weight_(weights_.sum() + kUniformWeight),
      widths_(std::move(widths)) {
  for (Eigen::Index i = 0; i < centres_.rows(); ++i) {
    centres_.row(i) = Eigen::Map<const Eigen::ArrayXd>(centres[i]->point.data(), centres_.cols());
  }
  is_active_ = (!centres_.isNaN()).cast<float>();
  coordinates_ = centres_.isNaN().select(0, centres_).cast<float>();
  for (std::size_t d = 0; d < widths_.size(); ++d) {
    const auto width = static_cast<float>(widths_[d]);
    if (is_categorical(space, d)) {
      const auto levels = static_cast<float>(*space.dimensions()[d].levels);
      shapes_.push_back({std::log((1 - width) * levels + width), std::log(width)});
    } else {
      shapes_.push_back({-std::log(width * std::sqrt(2 * std::numbers::pi_v<float>)), 0.5F / (width * width)});
    }
  }
}

Point Parzen::sample(Random& random) const {
  boost::random::uniform_01<double> uniform;
  boost::random::normal_distribution<double> normal;
  Eigen::Index row = 0;
  for (double rest = uniform(random) * total_weight_; row < weights_.size(); ++row) {
    rest -= weights_[row];
    if (rest < 0) break;
  }
  Point point(widths_.size());
  for (std::size_t d = 0; d < point.size(); ++d) {
    const double centre = row < centres_.rows() ? centres_(row, d) : kInactive;
    if (std::isnan(centre)) {
      point[d] = uniform(random);
    } else if (is_categorical(space_, d)) {
      point[d] = uniform(random) < widths_[d] ? uniform(random) : centre;
    } else {
      // Of the draws beyond an end, most are mirrored back; the rest try the end itself, which is often the best.
      point[d] = centre + widths_[d] * normal(random);
      if ((point[d] < 0 || point[d] > 1) && uniform(random) < 0.7) point[d] = 1 - std::abs(1 - std::abs(point[d]));
    }
  }
  return point;
}

double Parzen::log_density(const Point& point) const {
  exponents_.setZero(weights_.size());
  for (std::size_t d = 0; d < point.size(); ++d) {
    if (std::isnan(point[d])) continue;
    const auto x = static_cast<float>(point[d]);
    const auto [peak, falloff] = shapes_[d];
    const auto offsets = coordinates_.col(d) - x;
    if (is_categorical(space_, d)) {
      // Any distance between two choices makes the first term the lower.
      exponents_ += is_active_.col(d) * (peak - 1e9F * offsets.abs()).max(falloff);
    } else {
      exponents_ += is_active_.col(d) * (peak - falloff * offsets.square());
    }
  }
  // Taken out of the sum, since the peaks of many narrow kernels overflow.
  const float top = weights_.size() == 0 ? 0 : std::max(0.0F, exponents_.maxCoeff());
  const float sum = (weights_ * (exponents_ - top).max(-60.0F).exp()).sum();
  return top + std::log((sum + kUniformWeight * std::exp(-top)) / total_weight_);
}

}  // namespace sweep
