#include "scheduler/search/gp/kernel.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "scheduler/search/gp/loops.h"

namespace sweep::gp {
namespace {

SWEEP_VECTORISED void covary_rows(const Kernel& kernel, std::span<const Input> inputs, const Panel& others,
                                  std::span<Lanes> rows, std::span<Lanes> materns, std::span<Lanes> slopes) {
  const double signal = kernel.signal;
  for (std::size_t i = 0; i < rows.size(); ++i) {
    Lanes distance{};
    Lanes sum;
    sum.fill(kernel.offset);
    for (std::size_t d = 0; d < others.size(); ++d) {
      const double value = inputs[i][d];
      const double relevance = kernel.relevance[d];
      const double roughness = kernel.roughness[d];
      const double effect = kernel.effect[d];
#pragma omp simd
      for (std::size_t lane = 0; lane < kLanes; ++lane) {
        const double gap = squared_gap(value, others[d][lane], roughness);
        distance[lane] += relevance * gap;
        sum[lane] += effect * likeness(gap);
      }
    }
    // In a loop of its own, or GCC leaves the next one scalar. Beyond this, the term is 0 in all but name.
    for (double& squared : distance) squared = squared < 2000 ? squared : 2000;
    Lanes matern;
    Lanes slope;
#pragma omp simd
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const double r = std::sqrt(5 * distance[lane]);
      const double scale = signal * decay(r);
      matern[lane] = scale * (1 + r + r * r * (1.0 / 3));
      slope[lane] = scale * (1 + r) * (-5.0 / 6);
      sum[lane] += matern[lane];
    }
    rows[i] = sum;
    if (!materns.empty()) {
      materns[i] = matern;
      slopes[i] = slope;
    }
  }
}

}  // namespace

Panel transpose(std::span<const Input> inputs) {
  Panel panel(inputs.front().size());
  for (std::size_t lane = 0; lane < std::min(inputs.size(), kLanes); ++lane) {
    for (std::size_t d = 0; d < panel.size(); ++d) panel[d][lane] = inputs[lane][d];
  }
  return panel;
}

double Kernel::variance() const { return std::accumulate(effect.begin(), effect.end(), signal + offset); }

void Kernel::covary(std::span<const Input> inputs, const Panel& others, std::span<Lanes> rows, std::span<Lanes> materns,
                    std::span<Lanes> slopes) const {
  covary_rows(*this, inputs, others, rows, materns, slopes);
}

}  // namespace sweep::gp
