#pragma once

#include <vector>

#include "scheduler/search/gp/kernel.h"
#include "scheduler/search/history.h"

namespace sweep {

// Turns points into the model's inputs: one for each dimension, one for how far a trial was trained if some were
// stopped early, and one for which sweep it belongs to after a warm start. The model thus learns how much a short
// training, or an earlier sweep, says of a full training in this one.
class ModelInputs {
 public:
  ModelInputs(const Space& space, const History::Entries& results);

  const std::vector<gp::InputKind>& kinds() const { return kinds_; }

  gp::Input of_new_trial(const Point& point) const;
  gp::Input of_result(const History::Entry& result) const;

 private:
  gp::Input encode(const Point& point, double progress, bool is_earlier) const;

  const Space& space_;
  std::vector<gp::InputKind> kinds_;
  Step most_steps_ = 1;
  bool has_stopped_ = false;
  bool has_earlier_ = false;
};

}  // namespace sweep
