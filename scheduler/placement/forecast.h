#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "scheduler/placement/regression.h"
#include "scheduler/spec/space.h"

namespace sweep {

// Learns from the trials so far what a new one will need, and how many of them a card does best with.
class Forecast {
 public:
  struct Need {
    std::int64_t gpu_memory = 0;
    std::int64_t host_memory = 0;
  };

  // The space must outlive it. Under MPS, processes overlap on a card, so that a full load does not mean a full card.
  Forecast(const Space& space, bool has_mps);

  // Errs on the high side. Nothing until one trial has been measured.
  std::optional<Need> need_of(const Json& params) const;
  void learn_need(const Json& params, const Need& peak);

  // How many trials should share a card now.
  int sharers() const;
  // A trial has run `steps` with this many trials on its card on average, itself included.
  void learn_speed(const Json& params, double seconds, std::int64_t steps, double sharers);
  // The share of the time that a card was busy, with this many trials on it.
  void learn_load(double load, int sharers);

 private:
  struct Mean {
    double sum = 0;
    double count = 0;
    double value() const { return sum / count; }
  };

  std::vector<double> features_of(const Json& params) const;

  const Space& space_;
  bool has_mps_;
  Regression gpu_memory_;
  Regression host_memory_;
  Regression step_time_;
  std::vector<double> trials_at_doubling_;
  std::vector<Mean> load_at_doubling_;
};

}  // namespace sweep
