#include "trial_runner/gpu_state.h"

#include <dlfcn.h>
#include <fmt/format.h>

#include <array>
#include <cstdint>
#include <stdexcept>

namespace sweep {
namespace {

// The part of cuda.h that is used here, so that building needs no CUDA toolkit.
constexpr int kProcessRunning = 0;
constexpr int kProcessCheckpointed = 2;
// Each call takes 64 bytes of options that must be zero, apart from the first field of Lock's.
struct CheckpointOptions {
  unsigned timeout_milliseconds = 0;
  unsigned reserved = 0;
  std::array<std::uint64_t, 7> more_reserved{};
};

class CudaDriver {
 public:
  CudaDriver() : library_(::dlopen("libcuda.so.1", RTLD_LAZY)) {
    if (library_ == nullptr) throw std::runtime_error(::dlerror());
    call("cuInit", 0U);
  }

  // Those of the processes that use CUDA and are in this state.
  std::vector<int> processes_in(int wanted, const std::vector<int>& pids) const {
    std::vector<int> found;
    for (const int pid : pids) {
      int state = -1;
      if (try_call("cuCheckpointProcessGetState", pid, &state) == 0 && state == wanted) found.push_back(pid);
    }
    return found;
  }

  void call_for_each(const char* name, const std::vector<int>& pids, CheckpointOptions options = {}) const {
    for (const int pid : pids) call(name, pid, &options);
  }

 private:
  template <typename... Arguments>
  int try_call(const char* name, Arguments... arguments) const {
    auto* function = reinterpret_cast<int (*)(Arguments...)>(::dlsym(library_, name));
    if (function == nullptr)
      throw std::runtime_error(fmt::format("this driver has no {}, which came with version 570", name));
    return function(arguments...);
  }

  template <typename... Arguments>
  void call(const char* name, Arguments... arguments) const {
    if (const int status = try_call(name, arguments...); status != 0) {
      const char* reason = "an unknown error";
      try_call("cuGetErrorString", status, &reason);
      throw std::runtime_error(fmt::format("{} failed: {}", name, reason != nullptr ? reason : "an unknown error"));
    }
  }

  void* library_;
};

}  // namespace

int run_gpu_state(const std::vector<std::string>& words) {
  constexpr unsigned kLockMilliseconds = 60'000;
  try {
    std::vector<int> pids;
    for (std::size_t i = 1; i < words.size(); ++i) pids.push_back(std::stoi(words[i]));
    const CudaDriver driver;
    const bool is_saving = words.at(0) == "save";
    pids = driver.processes_in(is_saving ? kProcessRunning : kProcessCheckpointed, pids);
    // All are locked before any is moved, and restored before any goes on, since they may wait for each other.
    if (is_saving) {
      driver.call_for_each("cuCheckpointProcessLock", pids, {.timeout_milliseconds = kLockMilliseconds});
      driver.call_for_each("cuCheckpointProcessCheckpoint", pids);
    } else {
      driver.call_for_each("cuCheckpointProcessRestore", pids);
      driver.call_for_each("cuCheckpointProcessUnlock", pids);
    }
    return static_cast<int>(pids.empty() ? GpuStateStatus::none_found : GpuStateStatus::moved);
  } catch (const std::exception& error) {
    fmt::print(stderr, "\nsweep: {}\n", error.what());
    return static_cast<int>(GpuStateStatus::failed);
  }
}

}  // namespace sweep
