#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "scheduler/search/gp/lanes.h"

namespace sweep::gp {

// The upper triangle of a symmetric matrix. Panel p has the rows from the first to that of its own last column, so it
// holds its square on the diagonal whole. Lanes past the last column hold any finite number.
using Symmetric = std::vector<Panel>;

Symmetric make_symmetric(std::size_t size);

// The factor L of a positive definite matrix L L'.
class Cholesky {
 public:
  // Overwrites the matrix. A pivot that rounding has left below `least_pivot` is raised to it.
  void factorise(Symmetric& matrix, double least_pivot);

  // Replaces each column b with the solution of L x = b. The rows before `first` are taken as zero.
  void solve_lower(std::span<Lanes> columns, std::size_t first = 0) const;

  // Replaces b with the solution of L L' x = b.
  void solve(std::span<double> vector) const;

  // Writes the inverse of L L' to a matrix of its size.
  void invert(Symmetric& inverse) const;

  double log_determinant() const;

 private:
  std::size_t size_ = 0;
  std::vector<double> lower_;  // row by row, with the reciprocals on the diagonal
};

}  // namespace sweep::gp
