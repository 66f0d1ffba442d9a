#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "support/json.h"

namespace sweep {

// One searched parameter, as a search method sees it: a coordinate in [0, 1], where a uniform draw gives the
// distribution that the file asks for. Logarithms, rounding and weights are all inside that mapping.
struct Dimension {
  enum class Kind {
    continuous,
    ordered,      // integers, quantised ranges, and choices among numbers (sorted by value)
    categorical,  // any other choice
  };
  std::string name;  // dotted, for a parameter in a nested group
  Kind kind = Kind::continuous;
  std::optional<std::int64_t> levels;  // how many values it has, if finite
  bool is_conditional = false;
};

// A coordinate for each dimension.
using Point = std::vector<double>;
// The coordinate of a parameter whose `when` does not hold.
inline constexpr double kInactive = std::numeric_limits<double>::quiet_NaN();

// The parameters of a sweep. Constants and derived parameters appear in `params` and are not dimensions.
class Space {
 public:
  const std::vector<Dimension>& dimensions() const;

  // Moves each discrete coordinate to the middle of its value's interval, and makes inactive ones kInactive. Two
  // points give the same parameters exactly when they snap to the same point. A coordinate that is kInactive but
  // whose condition holds is read as 0.5.
  void snap(std::span<double> point) const;

  // Which value a discrete coordinate stands for, from 0, and the snapped coordinate of that value.
  std::int64_t level_of(std::size_t dimension, double coordinate) const;
  double coordinate_of(std::size_t dimension, std::int64_t level) const;

  // Whether a snapped point keeps the constraints between parameters. Free where there are none.
  bool allows(std::span<const double> point) const;

  // What the trial receives: a JSON object, nested as in the file.
  Json params(std::span<const double> point) const;

  // The snapped point of a trial, or nothing if a value is missing or lies outside this space, as it may after the
  // file was edited.
  std::optional<Point> locate(const Json& params) const;
};

}  // namespace sweep
