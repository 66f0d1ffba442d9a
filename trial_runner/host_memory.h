#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "support/readings.h"

namespace sweep {

// The machine's memory, or this process's control group's where that is tighter, as inside a container or a job.
std::optional<HostMemory> read_host_memory();

// Watches how many processes the kernel has killed for want of memory, in any control group.
class MemoryKills {
 public:
  // Reads the count, unless it was read within the last second: that takes as long as starting a small trial.
  void refresh();
  bool has_risen() const;

 private:
  std::chrono::steady_clock::time_point read_at_;
  std::int64_t count_ = 0;
};

}  // namespace sweep
