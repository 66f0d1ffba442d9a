#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "support/events.h"
#include "trial_runner/gpus.h"
#include "trial_runner/messages.h"
#include "trial_runner/processes.h"

namespace sweep {

// Freezes an attempt's processes with their GPU state in host memory, and wakes them again.
class Suspension {
 public:
  struct Hooks {
    std::function<std::vector<ProcessInfo>()> processes;
    std::function<pid_t(const std::vector<std::string>& argv)> start_helper;
    std::function<Nvml&()> nvml;
    std::function<void(std::int64_t host_bytes)> on_frozen;
    // The attempt cannot go on, whatever state its processes are in.
    std::function<void(const std::string& reason)> on_failure;
  };

  Suspension(EventLoop& loop, std::vector<std::string> gpus, Hooks hooks);

  void freeze(const order::Freeze& order);
  void thaw();
  bool is_moving() const { return helper_ != 0; }
  // Tell it of every child that is reaped.
  void child_exited(pid_t pid, int status);

 private:
  void move_gpu_state(const char* direction);
  void stop_processes(bool has_moved_gpu_state);

  std::vector<std::string> gpus_;
  Hooks hooks_;
  Alarm patience_;
  pid_t helper_ = 0;
  bool is_freezing_ = false;
  bool has_gpu_state_ = false;
  std::int64_t host_bytes_ = 0;
};

}  // namespace sweep
