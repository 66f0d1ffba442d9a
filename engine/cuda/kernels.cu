#include "engine/cuda/kernels.cuh"

namespace sweep::engine::cuda {

// Without __grid_constant__, taking the address of a part of `block` would copy all of it for each thread.
template <typename Block>
__global__ void __launch_bounds__(block_threads) run_block(const __grid_constant__ Block block) {
  [[maybe_unused]] __shared__ typename Block::Shared shared;
#pragma unroll
  for (int phase = 0; phase < Block::phases; ++phase) {
    if (phase > 0) __syncthreads();
    block(phase, blockIdx.x, threadIdx.x, shared);
  }
}

template <typename Block>
void launch_blocks(const Block& block, unsigned blocks, cudaStream_t stream) {
  run_block<<<blocks, block_threads, 0, stream>>>(block);
}

void enqueue(const Kernel& kernel, Precision precision, const KernelQueue& queue) {
  queue_any_kernel(kernel, precision, queue);
}

}  // namespace sweep::engine::cuda
