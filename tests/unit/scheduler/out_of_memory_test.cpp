#include "scheduler/out_of_memory.h"

#include <gtest/gtest.h>

namespace sweep {

TEST(OutOfMemory, IsRecognisedInEachFrameworksWords) {
  using enum Shortage;
  const std::vector<std::pair<std::string, Shortage>> cases{
      {"torch.OutOfMemoryError: CUDA out of memory. Tried to allocate 2.00 GiB.\n", gpu_memory},
      {"RuntimeError: CUDA error: out of memory\nCUDA kernel errors might be asynchronously reported\n", gpu_memory},
      {"RuntimeError: CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`", gpu_memory},
      {"errors_impl.ResourceExhaustedError: Graph execution error:\n\nOOM when allocating tensor\n [Op:fit]",
       gpu_memory},
      {"jaxlib._jax.XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 8 bytes.", gpu_memory},
      {"[rank0]: torch.OutOfMemoryError: CUDA out of memory.\nerrors.ChildFailedError: \n=======\n", gpu_memory},
      {"sweep-engine: the GPU is out of memory: 900 MB more is needed", gpu_memory},
      {"RuntimeError: DefaultCPUAllocator: can't allocate memory: you tried to allocate 8 bytes.", host_memory},
      {"numpy._core._exceptions._ArrayMemoryError: Unable to allocate 7.28 TiB", host_memory},
      {"terminate called after throwing an instance of 'std::bad_alloc'\n  what():  std::bad_alloc", host_memory},
      {"W bfc_allocator.cc: CUDA_ERROR_OUT_OF_MEMORY, trying less\nValueError: shapes do not match\n", none},
      {"", none},
  };
  for (const auto& [words, shortage] : cases) {
    EXPECT_EQ(find_shortage({.exit_code = 1, .last_errors = words}, true), shortage) << words;
  }
  EXPECT_EQ(find_shortage({.exit_code = 0, .last_errors = "CUDA out of memory, halving the batch"}, true), none);
}

}  // namespace sweep
