#include "scheduler/placement/regression.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace sweep {
namespace {

double dot(const std::vector<double>& a, const std::vector<double>& b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
}

}  // namespace

Regression::Regression(const std::vector<double>& prior_deviations, double noise)
    : means_(prior_deviations.size()), covariance_(means_.size(), means_), noise_(noise) {
  for (std::size_t i = 0; i < means_.size(); ++i) covariance_[i][i] = prior_deviations[i] * prior_deviations[i];
}

std::vector<double> Regression::covariance_times(const std::vector<double>& features) const {
  std::vector<double> product;
  product.reserve(features.size());
  for (const auto& row : covariance_) product.push_back(dot(row, features));
  return product;
}

// The Kalman filter's update, for a state that does not move.
void Regression::observe(const std::vector<double>& features, double value) {
  const std::vector<double> gain = covariance_times(features);
  const double variance = dot(gain, features) + noise_ * noise_;
  const double error = value - dot(means_, features);
  for (std::size_t i = 0; i < means_.size(); ++i) {
    means_[i] += gain[i] * error / variance;
    for (std::size_t j = 0; j < means_.size(); ++j) covariance_[i][j] -= gain[i] * gain[j] / variance;
  }
  squared_surprises_ += error * error / variance;
  ++observations_;
}

double Regression::surprise() const { return std::sqrt((squared_surprises_ + 1) / std::max(observations_, 1)); }

Regression::Estimate Regression::predict(const std::vector<double>& features) const {
  return {dot(means_, features), surprise() * std::sqrt(dot(covariance_times(features), features) + noise_ * noise_)};
}

Regression::Estimate Regression::coefficient(std::size_t index) const {
  return {means_.at(index), surprise() * std::sqrt(covariance_[index][index])};
}

}  // namespace sweep
