#pragma once

#include "engine/cuda/device.h"

namespace sweep::engine::cuda {

// A dense row-major matrix of the device's precision.
struct Factor {
  const void* data = nullptr;
  bool transposed = false;  // the product uses the transpose of what is stored
};

// result[rows, columns] = left[rows, depth] right[depth, columns] + bias[columns], summed in float.
struct Product {
  Index rows = 0;
  Index depth = 0;
  Index columns = 0;
  Factor left;
  Factor right;
  const void* bias = nullptr;  // of the result's type; may be null
  void* result = nullptr;
  bool result_is_float = false;  // or else of the device's precision
};

// Empty if cuBLASLt has no algorithm for it.
Launch plan_product(Device& device, Lane lane, const Product& product);

}  // namespace sweep::engine::cuda
