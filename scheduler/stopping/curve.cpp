#include "scheduler/stopping/curve.h"

#include <algorithm>
#include <cassert>
#include <cmath>

namespace sweep {

Curve::Curve(std::size_t objective_count) : best_(objective_count, HUGE_VAL) {}

void Curve::append(std::span<const double> losses) {
  assert(losses.size() == best_.size());
  for (std::size_t k = 0; k < losses.size(); ++k) {
    losses_.push_back(std::isfinite(losses[k]) ? losses[k] : HUGE_VAL);
    best_[k] = std::min(best_[k], losses_.back());
  }
  if (std::isfinite(losses[0])) ++finite_steps_;
}

void Curve::rewind(Step step) {
  if (step >= steps()) return;
  Curve shorter(best_.size());
  for (Step kept = 1; kept <= step; ++kept) shorter.append(at(kept));
  *this = std::move(shorter);
}

std::span<const double> Curve::at(Step step) const {
  return std::span(losses_).subspan((step - 1) * best_.size(), best_.size());
}

}  // namespace sweep
