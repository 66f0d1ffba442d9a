#include "scheduler/out_of_memory.h"

#include <re2/re2.h>

#include <boost/algorithm/string/trim.hpp>

#include "support/text.h"

namespace sweep {

Shortage find_shortage(const event::Ended& ended, bool had_gpu) {
  if (ended.was_killed_for_memory) return Shortage::host_memory;
  if (ended.cause != event::Ended::Cause::by_itself || ended.exit_code == 0) return Shortage::none;

  static const RE2 on_gpu(
      "CUDA out of memory|CUDA error: out of memory|OutOfMemoryError"  // PyTorch, CuPy
      "|ResourceExhaustedError|OOM when allocating"                    // TensorFlow
      "|RESOURCE_EXHAUSTED: (?i:out of memory|failed to allocate)"     // JAX
      "|CUDA_ERROR_OUT_OF_MEMORY|cudaErrorMemoryAllocation|CU(BLAS|DNN)_STATUS_\\w*ALLOC\\w*_FAILED"
      "|(?i:(GPU|CUDA).{0,40}out of memory)",  // the engine, and cudaGetErrorString
      RE2::Latin1);
  static const RE2 on_host(
      "\\bMemoryError|ArrayMemoryError|std::bad_alloc|(?i:can(no|')t allocate memory|out of memory)", RE2::Latin1);
  // Frameworks log allocations that they recover from. If Python names another exception last, that is the cause.
  static const RE2 other_exception("(?m)^(?:[\\w.]+\\.)?\\w*(?:Error|Exception): .*\\z", RE2::Latin1);

  std::string text = boost::trim_right_copy(printable(ended.last_errors));
  if (RE2::PartialMatch(text, other_exception)) text.erase(0, text.rfind('\n') + 1);
  if (RE2::PartialMatch(text, on_gpu)) return had_gpu ? Shortage::gpu_memory : Shortage::host_memory;
  return RE2::PartialMatch(text, on_host) ? Shortage::host_memory : Shortage::none;
}

}  // namespace sweep
