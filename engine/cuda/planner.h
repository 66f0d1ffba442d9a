#pragma once

#include <span>
#include <vector>

#include "engine/cuda/convolution.h"
#include "engine/cuda/kernels.h"
#include "engine/cuda/matmul.h"

namespace sweep::engine::cuda {

// Turns operations, none of them an AllReduce, into launches. All of their work starts behind what is in the main lane,
// and ends in it. The planner holds memory that the launches use, so it must outlive them.
class Planner {
 public:
  explicit Planner(Device& device) : device_(device) {}

  // Later calls plan the later parts of the same program.
  std::vector<Launch> plan(std::span<const Operation> operations);

 private:
  void add(const auto& kernel);
  void add(const AllReduce& op);
  void add(const Dense& op);
  void add(const DenseBackward& op);
  void add(const Conv& op);
  void add(const ConvBackward& op);
  void add(const LayerNorm& op);
  void add(const LayerNormBackward& op);
  void add(const Update& op);

  void add_kernel(const Kernel& kernel, Lane lane = Lane::main);
  void add_product(Product product, Lane lane = Lane::main, const float* bias = nullptr);
  bool add_cudnn(const Conv& conv, ConvPass pass, const ConvTensors& tensors);
  void add_weight_gradient(const ConvBackward& op);
  void add_order(Lane leader, Lane follower);
  void* add_patches(const Conv& conv);

  void* temporary(Index bytes);
  void* hold(std::shared_ptr<void> memory);
  Index activation_size() const;
  const void* in_precision(const float* parameters, Index count);

  Device& device_;
  std::vector<Launch> launches_;
  std::vector<std::shared_ptr<void>> held_;
  std::map<std::pair<const float*, Index>, void*> converted_;  // the parameters that have a current copy in bf16
};

}  // namespace sweep::engine::cuda
