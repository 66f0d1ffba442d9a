#include "scheduler/search/gp/process.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "scheduler/search/gp/terms.h"

namespace sweep::gp {
namespace {

// Adds the noise to the covariances, factorises them, and gives the weight of each observation in a prediction.
std::vector<double> condition(const Kernel& kernel, const Data& data, Symmetric& covariances, Cholesky& factor) {
  for (std::size_t i = 0; i < data.values.size(); ++i) {
    covariances[i / kLanes][i][i % kLanes] += kernel.noise + data.doubts[i];
  }
  factor.factorise(covariances, kernel.noise);
  std::vector<double> weights = data.values;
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
  const double c = 8;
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
    const double mix = kernel.roughness[d];
    for (std::size_t i = 0; i < rows; ++i) {
      const double value = inputs[i][d];
      for (std::size_t lane = 0; lane < kLanes; ++lane) {
        const double gap = squared_gap(value, columns[d][lane], mix);
        by_relevance[lane] += slopes[i][lane] * gap;
        by_effect[lane] += inverse[i][lane] * likeness(gap, c);
      }
    }
    gradient.relevance[d] += kernel.relevance[d] * total(by_relevance);
    gradient.effect[d] += kernel.effect[d] * total(by_effect);
  }
}

}  // namespace

void Data::add(Input input, double value, double doubt) {
  inputs.push_back(std::move(input));
  values.push_back(value);
  doubts.push_back(doubt);
}

Process::Process(Kernel kernel, Data data) : kernel_(std::move(kernel)), data_(std::move(data)) {
  Symmetric covariances = make_symmetric(data_.inputs.size());
  for (std::size_t p = 0; p < covariances.size(); ++p) {
    kernel_.covary(data_.inputs, transpose(std::span(data_.inputs).subspan(p * kLanes)), covariances[p]);
  }
  weights_ = condition(kernel_, data_, covariances, factor_);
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

Likelihood::Likelihood(const Data& data)
    : data_(data), matrix_(make_symmetric(data.inputs.size())), materns_(matrix_), slopes_(matrix_) {
  for (std::size_t p = 0; p < matrix_.size(); ++p)
    columns_.push_back(transpose(std::span(data.inputs).subspan(p * kLanes)));
}

double Likelihood::evaluate(const Kernel& kernel, Kernel& gradient) {
  for (std::size_t p = 0; p < matrix_.size(); ++p) {
    kernel.covary(data_.inputs, columns_[p], matrix_[p], materns_[p], slopes_[p]);
  }
  const std::vector<double> weights = condition(kernel, data_, matrix_, factor_);
  factor_.invert(matrix_);

  const std::vector<double> zeros(kernel.relevance.size());
  gradient = {.relevance = zeros, .effect = zeros, .signal = 0};
  for (std::size_t p = 0; p < matrix_.size(); ++p) {
    add_gradient(kernel, data_.inputs, weights, p * kLanes, columns_[p], matrix_[p], materns_[p], slopes_[p], gradient);
  }
  return -(std::inner_product(weights.begin(), weights.end(), data_.values.begin(), 0.0) + factor_.log_determinant()) /
         2;
}

}  // namespace sweep::gp
