#include "scheduler/placement/placer.h"

#include <algorithm>
#include <cassert>
#include <cmath>

#include "support/error.h"

namespace sweep {
namespace {

// Allows for rounding, as in 0.3 / 0.1.
int shares_in(double whole, double share) { return static_cast<int>(std::min(whole / share + 1e-6, 1e6)); }

void check_one_trial_fits(const Machine& machine, double gpus, std::optional<double> cpus) {
  if (gpus > 1 && gpus != std::floor(gpus)) {
    throw UserError("resources.gpus is {}, but more than one GPU must be a whole number", gpus);
  }
  if (gpus > 0 && machine.gpus.empty()) {
    throw UserError(
        "resources.gpus is {}, but no GPU is available here; check nvidia-smi and CUDA_VISIBLE_DEVICES, or set it to 0",
        gpus);
  }
  if (gpus > static_cast<double>(machine.gpus.size())) {
    throw UserError("resources.gpus is {}, but this sweep may use only {}", gpus,
                    count_of(std::ssize(machine.gpus), "GPU"));
  }
  if (cpus && *cpus > machine.cores) {
    throw UserError("resources.cpus is {}, but this sweep may use only {}", *cpus, count_of(machine.cores, "core"));
  }
}

}  // namespace

Placer::Placer(Machine machine, const Resources& resources, std::optional<int> parallel,
               std::optional<std::int64_t> most_trials)
    : machine_(std::move(machine)) {
  const double gpus = resources.gpus.value_or(machine_.gpus.empty() ? 0 : 1);
  check_one_trial_fits(machine_, gpus, resources.cpus);
  gpus_in_group_ = static_cast<std::size_t>(std::ceil(gpus));
  const int groups = gpus > 0 ? static_cast<int>(machine_.gpus.size() / gpus_in_group_) : 1;
  const int gpu_slots = gpus > 0 ? groups * shares_in(std::ceil(gpus), gpus) : 0;
  const int core_slots = shares_in(machine_.cores, resources.cpus.value_or(1));

  std::int64_t slots = parallel.value_or(gpus > 0 ? gpu_slots : core_slots);
  slots = std::max<std::int64_t>(1, std::min(slots, most_trials.value_or(slots)));
  if (gpus > 0 && slots > gpu_slots) {
    if (gpus <= 1) {
      const double trials_on_a_gpu = std::ceil(static_cast<double>(slots) / groups);
      notices_.push_back(fmt::format(
          "parallel is lowered from {} to {}, which is what fits on {}; to share them, set resources: {{gpus: {}}}",
          *parallel, gpu_slots, count_of(groups, "GPU"), std::floor(1000 / trials_on_a_gpu) / 1000));
    } else {
      notices_.push_back(fmt::format(
          "parallel is lowered from {} to {}, since each trial takes {} of {}; lower resources.gpus to run more",
          *parallel, gpu_slots, gpus, count_of(std::ssize(machine_.gpus), "GPU")));
    }
    slots = gpu_slots;
  }
  if (resources.cpus && slots > core_slots) {
    notices_.push_back(fmt::format("only {} at a time, since each takes {} of {}; lower resources.cpus to run more",
                                   count_of(core_slots, "trial"), *resources.cpus, count_of(machine_.cores, "core")));
    slots = core_slots;
  }

  threads_ = std::max(1, static_cast<int>(resources.cpus.value_or(machine_.cores / static_cast<double>(slots))));
  is_taken_.resize(static_cast<std::size_t>(slots));
  trials_in_group_.resize(static_cast<std::size_t>(groups));
}

std::optional<Placement> Placer::acquire() {
  std::optional<int> chosen;
  for (int slot = 0; slot < slots(); ++slot) {
    if (is_taken_[slot]) continue;
    if (!chosen || trials_in_group_[group_of(slot)] < trials_in_group_[group_of(*chosen)]) chosen = slot;
  }
  if (!chosen) return std::nullopt;
  is_taken_[*chosen] = true;
  ++trials_in_group_[group_of(*chosen)];
  const std::string* first = machine_.gpus.data() + group_of(*chosen) * gpus_in_group_;
  return Placement{*chosen, {first, first + gpus_in_group_}, threads_};
}

void Placer::release(int slot) {
  assert(is_taken_.at(slot));
  is_taken_[slot] = false;
  --trials_in_group_[group_of(slot)];
}

}  // namespace sweep
