#include "scheduler/spec/distribution.h"

#include <algorithm>
#include <boost/math/special_functions/beta.hpp>
#include <boost/math/special_functions/erf.hpp>
#include <cmath>
#include <numbers>
#include <numeric>

#include "scheduler/spec/values.h"
#include "support/text.h"

namespace sweep {
namespace {

constexpr double kNormalReach = 6;  // standard deviations

namespace policies = boost::math::policies;
using MathPolicy = policies::policy<policies::promote_double<false>, policies::overflow_error<policies::ignore_error>,
                                    policies::evaluation_error<policies::ignore_error>>;

double standard_normal_quantile(double probability) {
  const double z = -std::numbers::sqrt2 * boost::math::erfc_inv(2 * probability, MathPolicy());
  return std::clamp(z, -kNormalReach, kNormalReach);
}

double standard_normal_cumulative(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

std::string choice_key(const Json& value) { return to_text(with_whole_numbers(value)); }

}  // namespace

Distribution::Distribution(Shape shape, double a, double b) : shape_(shape), a_(a), b_(b), low_(a), high_(b) {}

Distribution Distribution::constant(const Json& value) { return choice(std::vector<Json>(1, value)); }

Distribution Distribution::choice(const std::vector<Json>& values, const std::vector<double>& weights) {
  Distribution result(Shape::choice, 0, 0);
  std::vector<const Json*> listed;
  std::vector<double> shares;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const double weight = weights.empty() ? 1 : weights[i];
    if (weight == 0) continue;
    const auto [entry, is_new] = result.index_.try_emplace(choice_key(values[i]), std::ssize(listed));
    if (is_new) {
      listed.push_back(&values[i]);
      shares.push_back(0);
    }
    shares[entry->second] += weight;
  }

  auto& positions = result.position_by_level_;
  positions.resize(listed.size());
  std::iota(positions.begin(), positions.end(), 0);
  if (std::ranges::all_of(listed, [](const Json* value) { return value->is_number(); })) {
    std::ranges::sort(positions, [&](std::int64_t a, std::int64_t b) { return *listed[a] < *listed[b]; });
    result.index_.clear();
  }

  const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
  double before = 0;
  result.level_by_position_.resize(listed.size());
  for (const std::int64_t position : positions) {
    result.level_by_position_[position] = std::ssize(result.values_);
    result.values_.push_back(*listed[position]);
    result.starts_.push_back(before / total);
    before += shares[position];
  }
  result.levels_ = std::ssize(listed);
  return result;
}

Distribution Distribution::uniform(double min, double max) { return {Shape::uniform, min, max}; }

Distribution Distribution::log_uniform(double min, double max) {
  Distribution result(Shape::log_uniform, std::log(min), std::log(max));
  result.low_ = min;
  result.high_ = max;
  return result;
}

Distribution Distribution::integers(std::int64_t min, std::int64_t max) {
  return steps(static_cast<double>(min), 1, max - min + 1);
}

Distribution Distribution::log_integers(std::int64_t min, std::int64_t max) {
  return log_uniform(static_cast<double>(min) - 0.5, static_cast<double>(max) + 0.5).quantised(1);
}

Distribution Distribution::steps(double first, double step, std::int64_t count) {
  return uniform(first - step / 2, first + step * (static_cast<double>(count) - 0.5)).on_lattice(first, step, count);
}

Distribution Distribution::normal(double mu, double sigma) {
  Distribution result(Shape::normal, mu, sigma);
  result.low_ = mu - kNormalReach * sigma;
  result.high_ = mu + kNormalReach * sigma;
  return result;
}

Distribution Distribution::log_normal(double mu, double sigma) {
  Distribution result = normal(mu, sigma);
  result.shape_ = Shape::log_normal;
  result.low_ = std::exp(result.low_);
  result.high_ = std::exp(result.high_);
  return result;
}

Distribution Distribution::beta(double a, double b) {
  Distribution result(Shape::beta, a, b);
  result.low_ = 0;
  result.high_ = 1;
  return result;
}

Distribution Distribution::quantised(double q) const {
  // A multiple that only a tie at the very end of the range would round to is left out.
  constexpr double kTie = 0.5 + 1e-9;
  const double lowest = std::floor(low_ / q + kTie);
  const double highest = std::max(lowest, std::ceil(high_ / q - kTie));
  return on_lattice(lowest * q, q, static_cast<std::int64_t>(highest - lowest) + 1);
}

Distribution Distribution::on_lattice(double first, double step, std::int64_t count) const {
  Distribution result = *this;
  result.first_ = first;
  result.step_ = step;
  result.levels_ = count;
  return result;
}

double Distribution::quantile(double probability) const {
  if (probability <= 0) return low_;
  if (probability >= 1) return high_;
  if (shape_ == Shape::beta) return boost::math::ibeta_inv(a_, b_, probability, MathPolicy());
  const bool is_normal = shape_ == Shape::normal || shape_ == Shape::log_normal;
  const double number = is_normal ? a_ + b_ * standard_normal_quantile(probability) : std::lerp(a_, b_, probability);
  return std::clamp(is_logarithmic() ? std::exp(number) : number, low_, high_);
}

double Distribution::cumulative(double number) const {
  if (number <= low_) return 0;
  if (number >= high_) return 1;
  if (shape_ == Shape::beta) return boost::math::ibeta(a_, b_, number, MathPolicy());
  if (is_logarithmic()) number = std::log(number);
  if (shape_ == Shape::normal || shape_ == Shape::log_normal) return standard_normal_cumulative((number - a_) / b_);
  return std::clamp((number - a_) / (b_ - a_), 0.0, 1.0);
}

std::int64_t Distribution::nearest_level(double number) const {
  if (!is_choice()) {
    const double level = std::floor((number - first_) / step_ + 0.5);
    return static_cast<std::int64_t>(std::clamp(level, 0.0, static_cast<double>(*levels_ - 1)));
  }
  const auto as_double = [](const Json& value) { return value.get<double>(); };
  const auto above = std::ranges::lower_bound(values_.begin(), values_.end() - 1, number, {}, as_double);
  const bool is_nearer_below = above != values_.begin() && number - as_double(above[-1]) < as_double(*above) - number;
  return above - values_.begin() - (is_nearer_below ? 1 : 0);
}

std::int64_t Distribution::level_of(double coordinate) const {
  if (!is_choice()) return nearest_level(quantile(coordinate));
  return std::upper_bound(starts_.begin() + 1, starts_.end(), coordinate) - starts_.begin() - 1;
}

double Distribution::start_of(std::int64_t level) const {
  if (level <= 0) return 0;
  if (level >= *levels_) return 1;
  return is_choice() ? starts_[level] : cumulative(first_ + (static_cast<double>(level) - 0.5) * step_);
}

double Distribution::coordinate_of(std::int64_t level) const { return (start_of(level) + start_of(level + 1)) / 2; }

Json Distribution::value_of(std::int64_t level) const {
  if (is_choice()) return values_[level];
  const double number = first_ + static_cast<double>(level) * step_;
  if (is_whole(first_) && is_whole(step_) && is_whole(number)) return static_cast<std::int64_t>(number);
  // Adding to a negative start leaves noise of the start's size, which a value near zero would keep.
  const double offset = without_noise(first_ / step_);
  if (is_whole(offset)) return without_noise((offset + static_cast<double>(level)) * step_) + 0.0;
  return without_noise(number);
}

Json Distribution::value_at(double coordinate) const {
  return levels_ ? value_of(level_of(coordinate)) : Json(quantile(coordinate));
}

std::optional<double> Distribution::locate(const Json& value) const {
  if (!is_ordered()) {
    const auto found = index_.find(choice_key(value));
    return found == index_.end() ? std::nullopt : std::optional(coordinate_of(found->second));
  }
  if (!value.is_number()) return std::nullopt;
  const auto number = value.get<double>();
  if (!levels_) return number >= low_ && number <= high_ ? std::optional(cumulative(number)) : std::nullopt;
  // Integers beyond 2^53 may be equal as doubles.
  const std::int64_t level = is_choice() ? std::lower_bound(values_.begin(), values_.end() - 1, value) - values_.begin()
                                         : nearest_level(number);
  return value_of(level) == value ? std::optional(coordinate_of(level)) : std::nullopt;
}

std::optional<double> Distribution::locate_nearby(const Json& value) const {
  if (!levels_ || !is_ordered() || !value.is_number()) return locate(value);
  if (value < value_of(0) || value_of(*levels_ - 1) < value) return std::nullopt;
  return coordinate_of(nearest_level(value.get<double>()));
}

std::string Distribution::suggestion_for(const Json& value) const {
  std::vector<std::string> words;
  for (const Json& choice : values_) {
    if (choice.is_string()) words.push_back(choice.get<std::string>());
  }
  return value.is_string() ? did_you_mean(value.get<std::string>(), words) : "";
}

std::int64_t Distribution::level_listed_at(std::int64_t position) const {
  return is_choice() ? level_by_position_[position] : position;
}

std::int64_t Distribution::position_of(std::int64_t level) const {
  return is_choice() ? position_by_level_[level] : level;
}

}  // namespace sweep
