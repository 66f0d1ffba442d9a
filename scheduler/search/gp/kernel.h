#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "scheduler/search/gp/cholesky.h"
#include "scheduler/search/gp/lanes.h"

namespace sweep::gp {

// A number for each input of the model. Two values are at most 1 apart, however they differ: so a range lies in
// [0, 1], and the choices of a category are whole numbers.
using Input = std::vector<double>;

// Up to kLanes inputs as the columns of a panel.
Panel transpose(std::span<const Input> inputs);

// The covariance of two points: a Matern-5/2 term over all inputs, plus a term for each input alone, plus a constant.
struct Kernel {
  std::vector<double> relevance;  // of each input to the Matern term: the inverse square of its length scale
  std::vector<double> effect;     // the variance of each input's own term
  std::vector<double> roughness;  // of each input, from 0 to 1; see squared_gap
  double signal = 1;              // the variance of the Matern term
  double noise = 0;               // the variance of an observation
  double offset = 0;              // the variance of the constant

  // Of the function at any one point, without noise.
  double variance() const;

  // rows[i] becomes the covariance of inputs[i] with each point of `others`. `materns` and `slopes` get the Matern
  // term and its derivative by the squared distance, unless they are empty.
  void covary(std::span<const Input> inputs, const Panel& others, std::span<Lanes> rows, std::span<Lanes> materns = {},
              std::span<Lanes> slopes = {}) const;
};

}  // namespace sweep::gp
