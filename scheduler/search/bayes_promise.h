#pragma once

#include <optional>
#include <span>
#include <vector>

#include "scheduler/search/bayes_inputs.h"
#include "scheduler/search/gp/process.h"
#include "scheduler/search/history.h"
#include "support/random.h"

namespace sweep {

// How much a trial at a point is expected to improve on the best so far, times the chance that it runs and keeps the
// limits.
class Promise {
 public:
  // `results` may not be empty.
  Promise(const Spec& spec, const History::Entries& results, const History::Entries& pending, Random& random);

  // The logarithm of the promise of each snapped point.
  std::vector<double> of(std::span<const Point> points) const;

  // The points of the best few trials, the best first. There may be none.
  const std::vector<Point>& leaders() const { return leaders_; }

 private:
  gp::Data data_of(const History::Entries& results, const std::vector<double>& targets) const;
  void learn_losses(const History::Entries& scored, const History::Entries& failed, const History::Entries& pending,
                    Random& random);
  gp::Process hazard_of(const History::Entries& results, const std::vector<double>& targets, gp::Noise noise,
                        const History::Entries& pending) const;
  std::vector<gp::Input> inputs_of(const History::Entries& trials) const;

  ModelInputs inputs_;
  std::optional<gp::Process> losses_;  // none until a trial has a score and keeps the limits
  double best_ = 0;
  std::optional<gp::Process> failures_;  // positive where too many trials fail; none until one has
  std::vector<gp::Process> limits_;      // each is positive where its limit is broken
  std::vector<Point> leaders_;
};

}  // namespace sweep
