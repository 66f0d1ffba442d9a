#include "scheduler/search/gp/cholesky.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "scheduler/search/gp/loops.h"

namespace sweep::gp {
namespace {

SWEEP_VECTORISED void substitute(const double* lower, std::size_t size, std::span<Lanes> rows, std::size_t first) {
  for (std::size_t i = first; i < rows.size(); ++i) {
    const Lanes known = combine(rows.subspan(first, i - first), lower + i * size + first);
    const double reciprocal = lower[i * size + i];
    for (std::size_t lane = 0; lane < kLanes; ++lane) rows[i][lane] = (rows[i][lane] - known[lane]) * reciprocal;
  }
}

// Finishes the panel whose first column is `first`, given the rows of L before that.
SWEEP_VECTORISED void factorise_square(double* lower, std::size_t size, std::span<Lanes> rows, std::size_t first,
                                       double least_pivot) {
  for (std::size_t i = first; i < rows.size(); ++i) {
    const std::size_t column = i - first;
    double* const row = lower + i * size;
    for (std::size_t j = 0; j < i; ++j) row[j] = rows[j][column];
    const Lanes known = combine(rows.first(i), row);
    const double reciprocal = 1 / std::sqrt(std::max(rows[i][column] - known[column], least_pivot));
    for (std::size_t lane = 0; lane < kLanes; ++lane) rows[i][lane] = (rows[i][lane] - known[lane]) * reciprocal;
    row[i] = reciprocal;
  }
}

// M' M, for a lower triangular M.
SWEEP_VECTORISED void multiply_transposed(const std::vector<Panel>& triangle, Symmetric& product) {
  for (std::size_t p = 0; p < product.size(); ++p) {
    for (std::size_t i = 0; i < product[p].size(); ++i) {
      const std::size_t first = std::max(i, p * kLanes);
      product[p][i] = combine(std::span(triangle[p]).subspan(first), &triangle[i / kLanes][first][i % kLanes], kLanes);
    }
  }
}

}  // namespace

Symmetric make_symmetric(std::size_t size) {
  Symmetric matrix;
  for (std::size_t first = 0; first < size; first += kLanes) matrix.emplace_back(std::min(first + kLanes, size));
  return matrix;
}

void Cholesky::factorise(Symmetric& matrix, double least_pivot) {
  size_ = matrix.empty() ? 0 : matrix.back().size();
  lower_.resize(size_ * size_);
  for (std::size_t p = 0; p < matrix.size(); ++p) {
    solve_lower(std::span(matrix[p]).first(p * kLanes));
    factorise_square(lower_.data(), size_, matrix[p], p * kLanes, least_pivot);
  }
}

void Cholesky::solve_lower(std::span<Lanes> columns, std::size_t first) const {
  substitute(lower_.data(), size_, columns, first);
}

void Cholesky::solve(std::span<double> vector) const {
  for (std::size_t i = 0; i < size_; ++i) {
    const double* const row = &lower_[i * size_];
    vector[i] = (vector[i] - std::transform_reduce(row, row + i, vector.data(), 0.0)) * row[i];
  }
  for (std::size_t i = size_; i-- > 0;) {
    const double* const row = &lower_[i * size_];
    const double solved = vector[i] *= row[i];
    for (std::size_t j = 0; j < i; ++j) vector[j] -= solved * row[j];
  }
}

void Cholesky::invert(Symmetric& inverse) const {
  std::vector<Panel> triangle;
  for (std::size_t first = 0; first < size_; first += kLanes) {
    Panel& panel = triangle.emplace_back(size_);
    for (std::size_t i = first; i < std::min(first + kLanes, size_); ++i) panel[i][i - first] = 1;
    solve_lower(panel, first);
  }
  multiply_transposed(triangle, inverse);
}

double Cholesky::log_determinant() const {
  double sum = 0;
  for (std::size_t i = 0; i < size_; ++i) sum -= 2 * std::log(lower_[i * size_ + i]);
  return sum;
}

}  // namespace sweep::gp
