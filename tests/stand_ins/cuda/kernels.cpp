#include "engine/cuda/kernels.cuh"

#include "tests/stand_ins/cuda/stand_in.h"

namespace sweep::engine::cuda {

// Backwards, since a kernel that relies on the order of its threads most likely expects them to run forwards.
template <typename Block>
void launch_blocks(const Block& block, unsigned blocks, cudaStream_t stream) {
  submit(stream, [=] {
    for (unsigned index = blocks; index-- > 0;) {
      typename Block::Shared shared;
      std::memset(&shared, 0xff, sizeof shared);  // NaN
      for (int phase = 0; phase < Block::phases; ++phase) {
        for (unsigned thread = block_threads; thread-- > 0;) block(phase, index, thread, shared);
      }
    }
  });
}

void enqueue(const Kernel& kernel, Precision precision, const KernelQueue& queue) {
  queue_any_kernel(kernel, precision, queue);
}

}  // namespace sweep::engine::cuda
