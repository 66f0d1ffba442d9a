#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "scheduler/spec/spec.h"

namespace sweep {

struct Machine {
  std::vector<std::string> gpus;  // as CUDA_VISIBLE_DEVICES names them
  int cores = 1;
};

struct Placement {
  int slot = 0;  // from 0; a slot always has the same GPUs
  std::vector<std::string> gpus;
  int threads = 1;
};

// Divides a machine into equal slots, each for one trial at a time.
class Placer {
 public:
  // There are no more slots than `most_trials`, so that the trials of a short sweep get more threads.
  // Throws UserError if the machine cannot hold one trial.
  Placer(Machine machine, const Resources& resources, std::optional<int> parallel,
         std::optional<std::int64_t> most_trials);

  int slots() const { return static_cast<int>(is_taken_.size()); }
  // A free slot, on the least loaded GPU.
  std::optional<Placement> acquire();
  void release(int slot);
  std::vector<std::string> notices() const { return notices_; }

 private:
  // A group is the GPUs of one trial. Slots take the groups in turn, and share them if a trial asks for a fraction.
  std::size_t group_of(int slot) const { return static_cast<std::size_t>(slot) % trials_in_group_.size(); }

  Machine machine_;
  std::size_t gpus_in_group_ = 0;
  int threads_ = 1;
  std::vector<bool> is_taken_;
  std::vector<int> trials_in_group_;
  std::vector<std::string> notices_;
};

}  // namespace sweep
