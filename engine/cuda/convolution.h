#pragma once

#include "engine/cuda/device.h"

namespace sweep::engine::cuda {

// Which of x, w and y is computed from the other two. In the backward passes, y stands for its gradient.
enum class ConvPass { forward, input_gradient, weight_gradient };

// All of the device's precision.
struct ConvTensors {
  const void* x = nullptr;
  const void* w = nullptr;
  const void* y = nullptr;
};

// Plans a pass in the main lane, without the bias, from `conv`'s sizes alone. Empty if the padding differs between the
// sides, or if cuDNN has no algorithm that is deterministic and keeps the device's precision.
Launch plan_cudnn_convolution(Device& device, const Conv& conv, ConvPass pass, const ConvTensors& tensors);

}  // namespace sweep::engine::cuda
