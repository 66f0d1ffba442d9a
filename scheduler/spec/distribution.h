#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "support/json.h"

namespace sweep {

// The values of one parameter, laid along [0, 1] by their cumulative probability. The factories expect checked
// arguments: bounds in order, and positive where a logarithm is taken.
class Distribution {
 public:
  // More values than this cannot be told apart by a double in [0, 1].
  static constexpr double kMaxLevels = 1e15;

  static Distribution constant(const Json& value);
  // Equal values are merged, and those of no weight dropped. Numbers are sorted. No weights means equal ones.
  static Distribution choice(const std::vector<Json>& values, const std::vector<double>& weights = {});
  static Distribution uniform(double min, double max);
  static Distribution log_uniform(double min, double max);
  // Both ends included.
  static Distribution integers(std::int64_t min, std::int64_t max);
  static Distribution log_integers(std::int64_t min, std::int64_t max);
  // `count` equally likely values: first, first + step, ...
  static Distribution steps(double first, double step, std::int64_t count);
  // Cut off six standard deviations from the mean.
  static Distribution normal(double mu, double sigma);
  static Distribution log_normal(double mu, double sigma);
  static Distribution beta(double a, double b);

  // This continuous distribution, rounded to multiples of `q`. A whole `q` gives integers.
  Distribution quantised(double q) const;

  // How many values there are, unless it is continuous.
  std::optional<std::int64_t> levels() const { return levels_; }
  bool is_ordered() const { return shape_ != Shape::choice || index_.empty(); }
  bool is_choice() const { return shape_ == Shape::choice; }
  bool is_logarithmic() const { return shape_ == Shape::log_uniform || shape_ == Shape::log_normal; }
  // Whether its lowest and highest values are the file's choice, as they are not for a normal or beta distribution.
  bool has_chosen_ends() const { return is_choice() || shape_ == Shape::uniform || shape_ == Shape::log_uniform; }
  // The ends of a range, before any rounding. Not for a choice.
  std::pair<double, double> bounds() const { return {low_, high_}; }
  // The coordinate of any number, 0 or 1 beyond the ends. Not for a choice.
  double cumulative(double number) const;

  Json value_at(double coordinate) const;
  // The coordinate that gives this very value, snapped if the distribution is discrete.
  std::optional<double> locate(const Json& value) const;
  // As `locate`, but a number between two values of an ordered distribution goes to one of them.
  std::optional<double> locate_nearby(const Json& value) const;
  // "; did you mean 'x'?" if the value is a near miss of one of the choices.
  std::string suggestion_for(const Json& value) const;

  // For discrete distributions only.
  std::int64_t level_of(double coordinate) const;
  double coordinate_of(std::int64_t level) const;
  // Where the interval of a level begins. That of the level after the last is 1.
  double start_of(std::int64_t level) const;
  Json value_of(std::int64_t level) const;
  // The level of the value that the file lists at `position`, and the reverse.
  std::int64_t level_listed_at(std::int64_t position) const;
  std::int64_t position_of(std::int64_t level) const;

 private:
  enum class Shape { choice, uniform, log_uniform, normal, log_normal, beta };

  Distribution(Shape shape, double a, double b);
  Distribution on_lattice(double first, double step, std::int64_t count) const;
  double quantile(double probability) const;
  std::int64_t nearest_level(double number) const;

  Shape shape_;
  double a_;  // the bounds, mu and sigma, or beta's exponents; of the logarithm for a logarithmic shape
  double b_;
  double low_;
  double high_;
  std::optional<std::int64_t> levels_;
  double first_ = 0;  // a discrete range has the values first_ + level * step_
  double step_ = 1;

  std::vector<Json> values_;  // of a choice, by level
  std::vector<double> starts_;
  std::vector<std::int64_t> level_by_position_;
  std::vector<std::int64_t> position_by_level_;
  std::unordered_map<std::string, std::int64_t> index_;  // levels by JSON text, unless all values are numbers
};

}  // namespace sweep
