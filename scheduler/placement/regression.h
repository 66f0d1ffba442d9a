#pragma once

#include <vector>

namespace sweep {

// Bayesian linear regression, updated one observation at a time. It knows how unsure it is, which matters here since
// it must decide from a handful of trials.
class Regression {
 public:
  struct Estimate {
    double mean = 0;
    double deviation = 0;
  };

  // Each coefficient starts at 0, with this standard deviation. `noise` is that of an observation.
  Regression(const std::vector<double>& prior_deviations, double noise);

  void observe(const std::vector<double>& features, double value);
  int observations() const { return observations_; }

  // Both widen when observations have been more surprising than the model allows.
  Estimate predict(const std::vector<double>& features) const;
  Estimate coefficient(std::size_t index) const;

 private:
  std::vector<double> covariance_times(const std::vector<double>& features) const;
  double surprise() const;

  std::vector<double> means_;
  std::vector<std::vector<double>> covariance_;
  double noise_;
  double squared_surprises_ = 0;
  int observations_ = 0;
};

}  // namespace sweep
