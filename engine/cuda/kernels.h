#pragma once

#include <cuda_runtime_api.h>

#include <variant>

#include "engine/backend/backend.h"

// The work that the back end's own kernels do: most operations as they are, and the pieces below.

namespace sweep::engine::cuda {

// Copies floats as activations.
struct Import {
  Index count = 0;
  const float* x = nullptr;
  void* y = nullptr;
};

// y[r, c] += bias[c]
struct AddBias {
  Index rows = 0;
  Index columns = 0;
  const float* bias = nullptr;
  void* y = nullptr;
};

// dbias[c] = the sum of dy[r, c]
struct BiasGradient {
  Index rows = 0;
  Index columns = 0;
  const void* dy = nullptr;
  float* dbias = nullptr;
};

// Copies out each window of conv.x, as [rows, output height, output width, size, size, input channels]. The
// convolution is then a matrix product.
struct Patches {
  Conv conv;
  void* patches = nullptr;
};

// The way back: each element of dx is the sum of the patch elements that were copied from it.
struct PatchGradient {
  Conv conv;
  const void* dpatches = nullptr;
  void* dx = nullptr;
};

// `sums` has room for two for each pixel.
template <typename LayerNormPass>
struct WithPixelSums {
  LayerNormPass pass;
  double* sums = nullptr;
};

using Kernel = std::variant<Gather, Export, Import, AddBias, BiasGradient, Patches, PatchGradient, Chain, NormSums,
                            PrepareNorm, ChainSums, ChainBackward, Pool, PoolBackward, WithPixelSums<LayerNorm>,
                            WithPixelSums<LayerNormBackward>, Add, Loss, GradientSquares, Advance, Update>;

constexpr std::size_t kernel_workspace_bytes = 512 << 10;

struct KernelQueue {
  cudaStream_t stream = nullptr;
  void* workspace = nullptr;  // of kernel_workspace_bytes, which only this stream uses
};

// A launch that fails is left for cudaGetLastError to report.
void enqueue(const Kernel& kernel, Precision precision, const KernelQueue& queue);

}  // namespace sweep::engine::cuda
