#include "scheduler/search/gp/process.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "scheduler/search/gp/loops.h"

namespace sweep::gp {
namespace {

// Adds the noise to the covariances, factorises them, and turns the values into their weights in a prediction.
std::vector<double> condition(const Kernel& kernel, std::vector<double> weights, std::size_t exact_count,
                              Symmetric& covariances, Cholesky& factor) {
  const double jitter = kernel.noise / 1000;
  for (std::size_t i = 0; i < weights.size(); ++i) {
    covariances[i / kLanes][i][i % kLanes] += i + exact_count < weights.size() ? kernel.noise : jitter;
  }
  factor.factorise(covariances, jitter);
  factor.solve(weights);
  return weights;
}

SWEEP_VECTORISED Lanes weighted_sum(const Panel& rows, const std::vector<double>& weights) {
  return combine(rows, weights.data());
}

SWEEP_VECTORISED Lanes sum_of_squares(const Panel& rows) {
  Lanes sum{};
  for (const Lanes& row : rows) {
    for (std::size_t lane = 0; lane < kLanes; ++lane) sum[lane] += row[lane] * row[lane];
  }
  return sum;
}

double total(const Lanes& lanes) { return std::reduce(lanes.begin(), lanes.end()); }

// Adds one panel's part of tr((w w' - inverse) dK) / 2, for each derivative dK of the covariances.
SWEEP_VECTORISED void add_gradient(const Kernel& kernel, std::span<const Input> inputs, std::span<const double> weights,
                                   std::size_t first, const Panel& columns, Panel& inverse, const Panel& materns,
                                   Panel& slopes, Kernel& gradient) {
  const std::size_t rows = inverse.size();
  Lanes column_weights{};
  Lanes is_column{};
  std::copy(weights.begin() + first, weights.begin() + rows, column_weights.begin());
  std::fill_n(is_column.begin(), rows - first, 1);

  Lanes by_signal{};
  for (std::size_t i = 0; i < rows; ++i) {
    const double share = i < first ? 1 : 0.5;  // a row above the square stands for its mirror image too
    const double weight = weights[i];
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const double pull = share * is_column[lane] * (weight * column_weights[lane] - inverse[i][lane]);
      inverse[i][lane] = pull;
      slopes[i][lane] *= pull;
      by_signal[lane] += pull * materns[i][lane];
    }
    if (i >= first) gradient.noise += kernel.noise * inverse[i][i - first];
  }
  gradient.signal += total(by_signal);

  for (std::size_t d = 0; d < columns.size(); ++d) {
    Lanes by_relevance{};
    Lanes by_effect{};
    const double roughness = kernel.roughness[d];
    for (std::size_t i = 0; i < rows; ++i) {
      const double value = inputs[i][d];
      for (std::size_t lane = 0; lane < kLanes; ++lane) {
        const double gap = squared_gap(value, columns[d][lane], roughness);
        by_relevance[lane] += slopes[i][lane] * gap;
        by_effect[lane] += inverse[i][lane] * likeness(gap);
      }
    }
    gradient.relevance[d] += kernel.relevance[d] * total(by_relevance);
    gradient.effect[d] += kernel.effect[d] * total(by_effect);
  }
}

}  // namespace

void Data::add(Input input, double value) {
  inputs.push_back(std::move(input));
  values.push_back(value);
}

Process::Process(Kernel kernel, Data data) : kernel_(std::move(kernel)), data_(std::move(data)) {
  Symmetric covariances = make_symmetric(data_.inputs.size());
  for (std::size_t p = 0; p < covariances.size(); ++p) {
    kernel_.covary(data_.inputs, transpose(std::span(data_.inputs).subspan(p * kLanes)), covariances[p]);
  }
  weights_ = condition(kernel_, data_.values, data_.exact_count, covariances, factor_);
}

std::vector<Belief> Process::predict(std::span<const Input> inputs) const {
  std::vector<Belief> beliefs;
  beliefs.reserve(inputs.size());
  const double prior_variance = kernel_.variance();
  Panel rows(weights_.size());
  for (std::size_t first = 0; first < inputs.size(); first += kLanes) {
    kernel_.covary(data_.inputs, transpose(inputs.subspan(first)), rows);
    const Lanes means = weighted_sum(rows, weights_);
    factor_.solve_lower(rows);
    const Lanes explained = sum_of_squares(rows);
    for (std::size_t lane = 0; lane < std::min(kLanes, inputs.size() - first); ++lane) {
      beliefs.push_back({means[lane], std::max(prior_variance - explained[lane], 1e-14)});
    }
  }
  return beliefs;
}

Likelihood::Likelihood(std::span<const Input> inputs)
    : inputs_(inputs), matrix_(make_symmetric(inputs.size())), materns_(matrix_), slopes_(matrix_) {
  for (std::size_t p = 0; p < matrix_.size(); ++p) columns_.push_back(transpose(inputs.subspan(p * kLanes)));
}

Likelihood::Gradient Likelihood::at(const Kernel& kernel, const std::vector<double>& values) {
  for (std::size_t p = 0; p < matrix_.size(); ++p) {
    kernel.covary(inputs_, columns_[p], matrix_[p], materns_[p], slopes_[p]);
  }
  const std::vector<double> weights = condition(kernel, values, 0, matrix_, factor_);
  factor_.invert(matrix_);

  const double misfit = std::inner_product(weights.begin(), weights.end(), values.begin(), 0.0);
  const std::vector<double> zeros(kernel.relevance.size());
  Gradient gradient{-(misfit + factor_.log_determinant()) / 2, {.relevance = zeros, .effect = zeros, .signal = 0}};
  for (std::size_t p = 0; p < matrix_.size(); ++p) {
    add_gradient(kernel, inputs_, weights, p * kLanes, columns_[p], matrix_[p], materns_[p], slopes_[p],
                 gradient.by_kernel);
  }
  for (const double weight : weights) gradient.by_value.push_back(-weight);
  return gradient;
}

}  // namespace sweep::gp
