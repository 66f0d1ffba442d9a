#pragma once

#include <cuda_bf16.h>
#include <cuda_runtime_api.h>

#include <cstdint>
#include <functional>

namespace sweep::engine::cuda {

// Does the work now, or adds it to the graph that the stream is capturing.
void submit(cudaStream_t stream, std::function<void()> work);

inline double read_value(const void* values, bool is_bf16, std::int64_t index) {
  return is_bf16 ? static_cast<float>(static_cast<const __nv_bfloat16*>(values)[index])
                 : static_cast<const float*>(values)[index];
}

inline void write_value(void* values, bool is_bf16, std::int64_t index, double value) {
  if (is_bf16) {
    static_cast<__nv_bfloat16*>(values)[index] = static_cast<__nv_bfloat16>(static_cast<float>(value));
  } else {
    static_cast<float*>(values)[index] = static_cast<float>(value);
  }
}

}  // namespace sweep::engine::cuda
