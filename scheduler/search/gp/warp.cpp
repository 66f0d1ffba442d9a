#include "scheduler/search/gp/warp.h"

#include <cmath>
#include <numeric>
#include <utility>

namespace sweep::gp {

Warped warp(std::vector<double> gaps, double unit, double power) {
  std::vector<double> values = std::move(gaps);
  const auto count = static_cast<double>(values.size());
  const auto mean_value = [&] { return std::reduce(values.begin(), values.end()) / count; };
  for (double& value : values) value = std::log1p(value / unit);
  const double log_slope = (power - 1) * mean_value() - std::log(unit);
  if (power != 0) {
    for (double& value : values) value = std::expm1(power * value) / power;
  }
  const double mean = mean_value();
  for (double& value : values) value -= mean;
  const double deviation = std::sqrt(std::inner_product(values.begin(), values.end(), values.begin(), 0.0) / count);
  if (deviation == 0) return {std::move(values)};
  for (double& value : values) value /= deviation;
  return {std::move(values), log_slope - std::log(deviation)};
}

}  // namespace sweep::gp
