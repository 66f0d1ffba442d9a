#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "support/events.h"
#include "trial_runner/gpus.h"

namespace sweep {

// Samples the processes of one attempt, for their peak memory and to notice a stall. It samples less and less often,
// and not at all for a trial with neither a GPU nor a stall timeout.
class Vitals {
 public:
  struct Probes {
    std::function<Nvml&()> nvml;
    std::function<bool()> has_shown_life;  // output or a report since the last call
    std::function<void()> on_stall;
    std::function<void(const Usage&)> on_usage;  // only with a GPU
  };

  Vitals(EventLoop& loop, std::vector<std::string> gpus, std::optional<Seconds> stall_timeout, bool is_packing,
         Probes probes);

  // At a moment that matters, such as the end of the first step, when most of a trial's memory is taken.
  void measure_now();
  // While the trial is frozen.
  void rest() { alarm_.cancel(); }
  void wake();

  std::int64_t peak_rss() const { return peak_rss_; }
  std::optional<std::int64_t> peak_gpu_memory() const { return peak_gpu_memory_; }

 private:
  using Clock = std::chrono::steady_clock;

  void sample_later();
  void sample();
  bool measure();

  Alarm alarm_;
  std::vector<std::string> gpus_;
  std::optional<Seconds> stall_timeout_;
  Seconds longest_interval_;
  Probes probes_;
  Seconds interval_{0.1};
  Clock::time_point last_life_ = Clock::now();
  double cpu_seconds_ = 0;
  std::int64_t peak_rss_ = 0;
  std::optional<std::int64_t> peak_gpu_memory_;
};

}  // namespace sweep
