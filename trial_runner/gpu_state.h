#pragma once

#include <string>
#include <vector>

namespace sweep {

// `sweep --gpu-state save|restore PID...` moves those processes' GPU state to host memory, or back. It is a process of
// its own, since the driver's calls need cuInit and may hang, and a keeper can afford neither.
inline constexpr const char* kGpuStateArgument = "--gpu-state";

enum class GpuStateStatus { moved = 0, failed = 1, none_found = 3 };

// Returns a GpuStateStatus, as an exit status. Says on standard error why it failed.
int run_gpu_state(const std::vector<std::string>& words);

}  // namespace sweep
