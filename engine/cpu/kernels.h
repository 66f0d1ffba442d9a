#pragma once

// Each plan() turns an operation into a function that does it.

#include <functional>
#include <optional>

#include "engine/backend/backend.h"

namespace sweep::engine::cpu {

using Kernel = std::function<void()>;

// Memory that a kernel may use while it runs. All kernels of a back end share it.
class Scratch {
 public:
  explicit Scratch(Backend& backend) : backend_(backend) {}

  // While planning. The memory may move.
  void reserve(Index bytes) {
    if (bytes <= size_) return;
    memory_ = backend_.allocate(bytes);
    size_ = bytes;
  }
  template <typename T>
  T* as() const {
    return static_cast<T*>(memory_.get());
  }

 private:
  Backend& backend_;
  Memory memory_;
  Index size_ = 0;
};

inline const float* floats(const void* activations) { return static_cast<const float*>(activations); }
inline float* floats(void* activations) { return static_cast<float*>(activations); }

// products.cpp
Kernel plan(const Dense& op, Scratch& scratch);
Kernel plan(const DenseBackward& op, Scratch& scratch);
Kernel plan(const Conv& op, Scratch& scratch);
Kernel plan(const ConvBackward& op, Scratch& scratch);

// chain.cpp
Kernel plan(const Chain& op, Scratch& scratch);
Kernel plan(const NormSums& op, Scratch& scratch);
Kernel plan(const PrepareNorm& op, Scratch& scratch);
Kernel plan(const ChainSums& op, Scratch& scratch);
Kernel plan(const ChainBackward& op, Scratch& scratch);

// pooling.cpp
Kernel plan(const Pool& op, Scratch& scratch);
Kernel plan(const PoolBackward& op, Scratch& scratch);

// layer_norm.cpp
Kernel plan(const LayerNorm& op, Scratch& scratch);
Kernel plan(const LayerNormBackward& op, Scratch& scratch);

// passes.cpp
Kernel plan(const Gather& op, Scratch& scratch);
Kernel plan(const Export& op, Scratch& scratch);
Kernel plan(const Add& op, Scratch& scratch);
Kernel plan(const Loss& op, Scratch& scratch);
Kernel plan(const GradientSquares& op, Scratch& scratch);
Kernel plan(const Advance& op, Scratch& scratch);
Kernel plan(const Update& op, Scratch& scratch);
// sums[c] = the sum of values[., c]
Kernel plan_column_sums(Index rows, Index columns, const float* values, float* sums, Scratch& scratch);

}  // namespace sweep::engine::cpu
