#include "trial_runner/vitals.h"

#include <cmath>

#include "trial_runner/processes.h"

namespace sweep {
namespace {

constexpr Seconds kLongestInterval(15);
constexpr Seconds kLongestPackingInterval(2);
// The timer threads of a hung process use far less of a core than this.
constexpr double kLeastBusyShare = 0.02;

}  // namespace

Vitals::Vitals(EventLoop& loop, std::vector<std::string> gpus, std::optional<Seconds> stall_timeout, bool is_packing,
               Probes probes)
    : alarm_(loop),
      gpus_(std::move(gpus)),
      stall_timeout_(stall_timeout),
      longest_interval_(std::min(is_packing ? kLongestPackingInterval : kLongestInterval,
                                 stall_timeout.value_or(Seconds::max()) / 4)),
      probes_(std::move(probes)) {
  wake();
}

void Vitals::wake() {
  last_life_ = Clock::now();
  if (!gpus_.empty() || stall_timeout_) sample_later();
}

void Vitals::sample_later() {
  interval_ = std::min(interval_ * 1.5, longest_interval_);
  alarm_.set(interval_, [this] { sample(); });
}

void Vitals::measure_now() {
  if (!gpus_.empty() && alarm_.is_set() && measure()) last_life_ = Clock::now();
}

void Vitals::sample() {
  if (measure()) last_life_ = Clock::now();
  if (stall_timeout_ && Clock::now() - last_life_ >= *stall_timeout_) return probes_.on_stall();
  sample_later();
}

// Returns whether the trial has shown life.
bool Vitals::measure() {
  std::vector<pid_t> pids;
  double cpu_seconds = 0;
  std::int64_t rss = 0;
  for (const ProcessInfo& process : descendants()) {
    pids.push_back(process.pid);
    cpu_seconds += process.cpu_seconds;
    rss = std::max(rss, process.rss_bytes);  // not the sum, which would count pages that forks share
  }
  peak_rss_ = std::max(peak_rss_, rss);
  // The total falls when a process leaves the tree, which is a sign of life too.
  bool is_alive =
      std::abs(cpu_seconds - std::exchange(cpu_seconds_, cpu_seconds)) > kLeastBusyShare * interval_.count();
  is_alive = probes_.has_shown_life() || is_alive;
  if (!gpus_.empty() && probes_.nvml().available()) {
    const auto use = probes_.nvml().use_of(gpus_, pids);
    peak_gpu_memory_ = std::max(peak_gpu_memory_.value_or(0), use.memory_bytes);
    is_alive = is_alive || use.is_busy;
    probes_.on_usage({use.memory_bytes, use.is_own_memory, rss, use.load});
  }
  return is_alive;
}

}  // namespace sweep
