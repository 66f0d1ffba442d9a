#include "engine/cuda/planner.h"

#include <fmt/core.h>

#include <cstdlib>
#include <utility>

namespace sweep::engine::cuda {
namespace {

Index output_pixels(const Conv& conv) { return conv.rows * conv.output.pixels(); }
Index patch_size(const Conv& conv) { return conv.window.size * conv.window.size * conv.input.channels; }
Index weight_count(const Conv& conv) { return conv.output.channels * patch_size(conv); }

bool cudnn_is_off() {
  const char* setting = std::getenv("SWEEP_CUDNN");
  return setting != nullptr && std::string_view(setting) == "off";
}

}  // namespace

void Planner::add(const auto& kernel) { add_kernel(kernel); }

std::vector<Launch> Planner::plan(std::span<const Operation> operations) {
  for (const Operation& operation : operations) std::visit([this](const auto& op) { add(op); }, operation);
  return std::exchange(launches_, {});
}

void Planner::add(const AllReduce& /*op*/) { throw std::logic_error("an AllReduce is not planned with kernels"); }

void Planner::add(const Dense& op) {
  const void* weight = in_precision(op.weight, op.inputs * op.outputs);
  add_product({op.rows, op.inputs, op.outputs, {op.x}, {weight}, nullptr, op.y}, Lane::main, op.bias);
}

void Planner::add(const DenseBackward& op) {
  const Dense& dense = op.forward;
  add_order(Lane::main, Lane::weights);
  add_product({dense.inputs, dense.rows, dense.outputs, {dense.x, true}, {op.dy}, nullptr, op.dweight, true},
              Lane::weights);
  if (op.dbias != nullptr) {
    add_order(Lane::main, Lane::biases);
    add_kernel(BiasGradient{dense.rows, dense.outputs, op.dy, op.dbias}, Lane::biases);
  }
  if (op.dx != nullptr) {
    const void* weight = in_precision(dense.weight, dense.inputs * dense.outputs);
    add_product({dense.rows, dense.outputs, dense.inputs, {op.dy}, {weight, true}, nullptr, op.dx});
  }
  add_order(Lane::weights, Lane::main);
  if (op.dbias != nullptr) add_order(Lane::biases, Lane::main);
}

void Planner::add(const Conv& op) {
  const void* weight = in_precision(op.weight, weight_count(op));
  if (!add_cudnn(op, ConvPass::forward, {op.x, weight, op.y})) {
    add_product(
        {output_pixels(op), patch_size(op), op.output.channels, {add_patches(op)}, {weight, true}, nullptr, op.y},
        Lane::main, op.bias);
  } else if (op.bias != nullptr) {
    add_kernel(AddBias{output_pixels(op), op.output.channels, op.bias, op.y});
  }
}

void Planner::add(const ConvBackward& op) {
  const Conv& conv = op.forward;
  if (op.dbias != nullptr) {
    add_order(Lane::main, Lane::biases);
    add_kernel(BiasGradient{output_pixels(conv), conv.output.channels, op.dy, op.dbias}, Lane::biases);
  }
  add_weight_gradient(op);
  if (op.dx != nullptr) {
    const void* weight = in_precision(conv.weight, weight_count(conv));
    if (!add_cudnn(conv, ConvPass::input_gradient, {op.dx, weight, op.dy})) {
      void* dpatches = temporary(output_pixels(conv) * patch_size(conv) * activation_size());
      add_product({output_pixels(conv), conv.output.channels, patch_size(conv), {op.dy}, {weight}, nullptr, dpatches});
      add_kernel(PatchGradient{conv, dpatches, op.dx});
    }
  }
  if (op.dbias != nullptr) add_order(Lane::biases, Lane::main);
}

void Planner::add_weight_gradient(const ConvBackward& op) {
  const Conv& conv = op.forward;
  // cuDNN writes the gradient in the activations' type.
  const bool is_float = device_.precision() == Precision::fp32;
  void* dweight = is_float ? op.dweight : temporary(weight_count(conv) * activation_size());
  if (!add_cudnn(conv, ConvPass::weight_gradient, {conv.x, dweight, op.dy})) {
    add_product({conv.output.channels,
                 output_pixels(conv),
                 patch_size(conv),
                 {op.dy, true},
                 {add_patches(conv)},
                 nullptr,
                 op.dweight,
                 true});
  } else if (!is_float) {
    add_kernel(Export{weight_count(conv), dweight, op.dweight});
  }
}

void Planner::add(const LayerNorm& op) {
  add_kernel(WithPixelSums<LayerNorm>{op, static_cast<double*>(temporary(2 * op.pixels * Index{sizeof(double)}))});
}

void Planner::add(const LayerNormBackward& op) {
  add_kernel(WithPixelSums<LayerNormBackward>{
      op, static_cast<double*>(temporary(2 * op.forward.pixels * Index{sizeof(double)}))});
}

void Planner::add(const Update& op) {
  add_kernel(op);
  converted_.clear();
}

void Planner::add_kernel(const Kernel& kernel, Lane lane) {
  launches_.emplace_back([kernel, precision = device_.precision(), stream = device_.stream(lane),
                          workspace = device_.workspace(lane, kernel_workspace_bytes)] {
    enqueue(kernel, precision, {stream, workspace.get()});
    check(cudaGetLastError(), "launch a kernel");
  });
}

void Planner::add_product(Product product, Lane lane, const float* bias) {
  if (bias != nullptr) product.bias = in_precision(bias, product.columns);
  if (Launch launch = plan_product(device_, lane, product)) {
    launches_.push_back(std::move(launch));
  } else if (bias != nullptr) {
    // Fewer algorithms can add a bias.
    product.bias = nullptr;
    add_product(product, lane);
    add_kernel(AddBias{product.rows, product.columns, bias, product.result}, lane);
  } else {
    throw std::runtime_error(fmt::format("cuBLASLt cannot multiply a {} x {} matrix by a {} x {} one", product.rows,
                                         product.depth, product.depth, product.columns));
  }
}

// Where this returns false, the convolution becomes a product of patches.
bool Planner::add_cudnn(const Conv& conv, ConvPass pass, const ConvTensors& tensors) {
  // cuDNN's fast algorithms take 8 channels at a time. An image has fewer, and so its patches are small.
  if (conv.input.channels < 8 || cudnn_is_off()) return false;
  Launch launch = plan_cudnn_convolution(device_, conv, pass, tensors);
  if (!launch) return false;
  launches_.push_back(std::move(launch));
  return true;
}

void Planner::add_order(Lane leader, Lane follower) {
  launches_.emplace_back([&device = device_, leader, follower] { device.order(leader, follower); });
}

void* Planner::add_patches(const Conv& conv) {
  void* patches = temporary(output_pixels(conv) * patch_size(conv) * activation_size());
  add_kernel(Patches{conv, patches});
  return patches;
}

void* Planner::temporary(Index bytes) { return hold(device_.temporary(bytes)); }

void* Planner::hold(std::shared_ptr<void> memory) { return held_.emplace_back(std::move(memory)).get(); }

Index Planner::activation_size() const { return static_cast<Index>(activation_bytes(device_.precision())); }

// Every run converts anew, since an upload or another program may have changed the parameters.
const void* Planner::in_precision(const float* parameters, Index count) {
  if (device_.precision() == Precision::fp32) return parameters;
  const auto [entry, is_new] = converted_.try_emplace({parameters, count});
  if (is_new) {
    entry->second = hold(device_.copy_of(parameters, count * activation_size()));
    add_kernel(Import{count, parameters, entry->second});
  }
  return entry->second;
}

}  // namespace sweep::engine::cuda
