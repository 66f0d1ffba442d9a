#pragma once

#include <vector>

#include "scheduler/search/gp/fit.h"
#include "scheduler/search/history.h"

namespace sweep {

// Turns points into the model's inputs. There is one for each dimension, and the model learns how much these further
// ones matter:
// - how far a trial was trained, if some were stopped early;
// - which sweep it belongs to, after a warm start;
// - where several parameters have the same choices, as the layers of a network do, how many of them have each choice.
class ModelInputs {
 public:
  ModelInputs(const Space& space, const History::Entries& results);

  const std::vector<gp::InputKind>& kinds() const { return kinds_; }

  bool has_stopped() const { return has_stopped_; }

  gp::Input of_new_trial(const Point& point) const;
  gp::Input of_result(const History::Entry& result) const;

 private:
  struct Tally {
    std::vector<std::size_t> dimensions;
    std::int64_t level = 0;
  };

  static std::vector<Tally> tallies_in(const Space& space);
  gp::Input encode(const Point& point, double progress, bool is_earlier) const;

  const Space& space_;
  std::vector<Tally> tallies_;
  std::vector<gp::InputKind> kinds_;
  Step most_steps_ = 1;
  bool has_stopped_ = false;
  bool has_earlier_ = false;
};

}  // namespace sweep
