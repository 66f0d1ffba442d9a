#include "scheduler/search/evolution.h"

#include <Eigen/Eigenvalues>
#include <algorithm>
#include <boost/random/normal_distribution.hpp>
#include <boost/random/uniform_01.hpp>
#include <cmath>
#include <utility>

namespace sweep {
namespace {

constexpr double kFirstSigma = 0.2;
constexpr double kGuidedSigma = 0.1;
constexpr double kWidestDeviation = 0.4;

Eigen::VectorXd normal_vector(Eigen::Index size, Random& random) {
  Eigen::VectorXd z(size);
  for (double& value : z) value = boost::random::normal_distribution<double>()(random);
  return z;
}

Eigen::VectorXd recombination_weights(std::size_t count) {
  const auto mu = static_cast<double>(count);
  const Eigen::VectorXd weights = std::log(mu + 0.5) - Eigen::ArrayXd::LinSpaced(count, 1, mu).log();
  return weights / weights.sum();
}

}  // namespace

Evolution::Evolution(const Space& space, const Point& centre, const History::Entries& guides,
                     std::size_t generation_size)
    : space_(&space),
      generation_size_(generation_size),
      sigma_(guides.empty() ? kFirstSigma : kGuidedSigma),
      best_loss_(HUGE_VAL) {
  for (std::size_t d = 0; d < space.dimensions().size(); ++d) {
    if (space.dimensions()[d].kind != Dimension::Kind::categorical) {
      ordered_.push_back(d);
      continue;
    }
    categorical_.push_back(d);
    Eigen::VectorXd& shares = probabilities_.emplace_back(*space.dimensions()[d].levels);
    for (Eigen::Index level = 0; level < shares.size(); ++level) {
      shares[level] = space.distribution(d).start_of(level + 1) - space.distribution(d).start_of(level);
    }
  }
  const auto n = std::ssize(ordered_);
  const Eigen::VectorXd weights = recombination_weights(guides.size());
  mean_.resize(n);
  for (Eigen::Index j = 0; j < n; ++j) {
    mean_[j] = centre[ordered_[j]];
    for (std::size_t i = 0; i < guides.size(); ++i) {
      const double coordinate = guides[i]->point[ordered_[j]];
      if (!std::isnan(coordinate)) mean_[j] += weights[i] * (coordinate - centre[ordered_[j]]);
    }
  }
  adapt_categories(guides, weights);
  covariance_ = root_ = inverse_root_ = Eigen::MatrixXd::Identity(n, n);
  sigma_path_ = covariance_path_ = Eigen::VectorXd::Zero(n);
}

double Evolution::widest_deviation() const {
  return ordered_.empty() ? 1 : std::sqrt(covariance_.diagonal().maxCoeff());
}

bool Evolution::is_spent() const {
  const auto patience = 10 + 30 * space_->dimensions().size() / generation_size_;
  if (std::cmp_greater(generation_ - improved_at_, patience)) return true;
  return sigma_ * widest_deviation() < 1e-8;
}

void Evolution::stir() {
  improved_at_ = generation_;
  sigma_ = std::max(sigma_, kGuidedSigma / widest_deviation());
}

Point Evolution::sample(Random& random, double reach) const {
  boost::random::uniform_01<double> uniform;
  Point point(space_->dimensions().size());
  const Eigen::VectorXd x = mean_ + reach * sigma_ * root_.lazyProduct(normal_vector(mean_.size(), random));
  // However narrow the Gaussian gets, some trials still differ from the usual in a discrete value.
  const double stray = std::min(0.5, reach * 0.3 / static_cast<double>(point.size()));
  for (std::size_t j = 0; j < ordered_.size(); ++j) {
    const std::size_t d = ordered_[j];
    point[d] = x[j];
    const std::optional<std::int64_t> levels = space_->dimensions()[d].levels;
    if (!levels || uniform(random) >= stray) continue;
    const std::int64_t neighbour = space_->level_of(d, x[j]) + (uniform(random) < 0.5 ? -1 : 1);
    point[d] = space_->coordinate_of(d, std::clamp<std::int64_t>(neighbour, 0, *levels - 1));
  }
  for (std::size_t j = 0; j < categorical_.size(); ++j) {
    Eigen::Index level = 0;
    double rest = uniform(random);
    while (level + 1 < probabilities_[j].size() && (rest -= probabilities_[j][level]) >= 0) ++level;
    point[categorical_[j]] = uniform(random) < stray ? uniform(random) : space_->coordinate_of(categorical_[j], level);
  }
  return point;
}

// The point may come from an older Gaussian or from the user, so a step is cut to a likely length (Hansen, 2011).
Eigen::VectorXd Evolution::step_to(const Point& point, Random& random) const {
  // Where a parameter was absent, any value would have done as well: a fresh draw keeps its variance.
  Eigen::VectorXd y = root_.lazyProduct(normal_vector(mean_.size(), random));
  for (std::size_t j = 0; j < ordered_.size(); ++j) {
    if (!std::isnan(point[ordered_[j]])) y[j] = (point[ordered_[j]] - mean_[j]) / sigma_;
  }
  const auto n = static_cast<double>(ordered_.size());
  return y * std::min(1.0, (std::sqrt(n) + 2 * n / (n + 2)) / inverse_root_.lazyProduct(y).norm());
}

void Evolution::adapt_gaussian(const History::Entries& parents, const Eigen::VectorXd& weights, Random& random) {
  const auto n = static_cast<double>(ordered_.size());
  const double mu_eff = 1 / weights.squaredNorm();
  const double c_sigma = (mu_eff + 2) / (n + mu_eff + 5);
  const double d_sigma = 1 + 2 * std::max(0.0, std::sqrt((mu_eff - 1) / (n + 1)) - 1) + c_sigma;
  const double c_c = (4 + mu_eff / n) / (n + 4 + 2 * mu_eff / n);
  const double c_1 = 2 / ((n + 1.3) * (n + 1.3) + mu_eff);
  const double c_mu = std::min(0.99 - c_1, 2 * (mu_eff - 1.75 + 1 / mu_eff) / ((n + 2) * (n + 2) + mu_eff));
  const double expected_norm = std::sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n));

  Eigen::VectorXd y_w = Eigen::VectorXd::Zero(mean_.size());
  covariance_ *= 1 - c_1 - c_mu;
  for (std::size_t i = 0; i < parents.size(); ++i) {
    const Eigen::VectorXd y = step_to(parents[i]->point, random);
    y_w += weights[i] * y;
    covariance_ += c_mu * weights[i] * y.lazyProduct(y.transpose());
  }
  mean_ = (mean_ + sigma_ * y_w).cwiseMax(0).cwiseMin(1);

  sigma_path_ =
      (1 - c_sigma) * sigma_path_ + std::sqrt(c_sigma * (2 - c_sigma) * mu_eff) * inverse_root_.lazyProduct(y_w);
  const double path_ratio = sigma_path_.norm() / expected_norm;
  const bool h_sigma = path_ratio / std::sqrt(1 - std::pow(1 - c_sigma, 2 * generation_)) < 1.4 + 2 / (n + 1);
  covariance_path_ = (1 - c_c) * covariance_path_ + (h_sigma ? std::sqrt(c_c * (2 - c_c) * mu_eff) : 0) * y_w;
  covariance_ += c_1 * covariance_path_.lazyProduct(covariance_path_.transpose());
  sigma_ *= std::exp(std::min(1.0, c_sigma / d_sigma * (path_ratio - 1)));
  sigma_ = std::min(sigma_, kWidestDeviation / widest_deviation());

  const Eigen::SelfAdjointEigenSolver<Eigen::MatrixXd> solver(covariance_);
  const Eigen::MatrixXd& b = solver.eigenvectors();
  const Eigen::VectorXd deviations = solver.eigenvalues().cwiseMax(1e-14 * solver.eigenvalues().maxCoeff()).cwiseSqrt();
  root_ = (b * deviations.asDiagonal()).lazyProduct(b.transpose());
  inverse_root_ = (b * deviations.cwiseInverse().asDiagonal()).lazyProduct(b.transpose());
}

void Evolution::adapt_categories(const History::Entries& parents, const Eigen::VectorXd& weights) {
  constexpr double kRate = 0.5;
  for (std::size_t j = 0; j < categorical_.size(); ++j) {
    const Eigen::VectorXd before = probabilities_[j];
    for (std::size_t i = 0; i < parents.size(); ++i) {
      const double coordinate = parents[i]->point[categorical_[j]];
      if (std::isnan(coordinate)) continue;
      probabilities_[j] -= kRate * weights[i] * before;
      probabilities_[j][space_->level_of(categorical_[j], coordinate)] += kRate * weights[i];
    }
  }
}

void Evolution::learn(const History::Entries& ranked, Random& random) {
  ++generation_;
  History::Entries parents(ranked.begin(), ranked.begin() + std::ssize(ranked) / 2);
  std::erase_if(parents, [](const auto* entry) { return entry->losses.empty(); });
  if (parents.empty()) {
    // Everything failed here, so the way out lies further off.
    sigma_ = std::min(2 * sigma_, kWidestDeviation / widest_deviation());
    return;
  }
  if (parents[0]->keeps_limits() && parents[0]->losses[0] < best_loss_) {
    best_loss_ = parents[0]->losses[0];
    improved_at_ = generation_;
  }
  const Eigen::VectorXd weights = recombination_weights(parents.size());
  if (!ordered_.empty()) adapt_gaussian(parents, weights, random);
  adapt_categories(parents, weights);
}

}  // namespace sweep
