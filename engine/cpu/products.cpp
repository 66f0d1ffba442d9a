#include "engine/cpu/kernels.h"
#include "engine/cpu/onednn.h"
#include "engine/cpu/thin_conv.h"
#include "engine/cpu/winograd.h"

namespace sweep::engine::cpu {

Kernel plan(const Dense& op, Scratch& scratch) {
  // With few rows and weights that outgrow the cache, reading the weights is most of the work.
  if (op.rows <= 64 && op.inputs * op.outputs >= 1 << 19) return plan_streaming(op);
  return [op, product = plan_product({.rows = op.rows, .depth = op.inputs, .columns = op.outputs, .bias = op.bias},
                                     scratch)] { product(floats(op.x), op.weight, floats(op.y)); };
}

Kernel plan(const DenseBackward& op, Scratch& scratch) {
  const Dense& dense = op.forward;
  const ProductKernel weights = plan_product(
      {.rows = dense.inputs, .depth = dense.rows, .columns = dense.outputs, .a_transposed = true}, scratch);
  const ProductKernel inputs =
      op.dx == nullptr
          ? nullptr
          : plan_product({.rows = dense.rows, .depth = dense.outputs, .columns = dense.inputs, .b_transposed = true},
                         scratch);
  const Kernel bias =
      op.dbias == nullptr ? nullptr : plan_column_sums(dense.rows, dense.outputs, floats(op.dy), op.dbias, scratch);
  return [=] {
    if (bias) bias();
    if (inputs) inputs(floats(op.dy), op.forward.weight, floats(op.dx));
    weights(floats(op.forward.x), floats(op.dy), op.dweight);
  };
}

Kernel plan(const Conv& op, Scratch& scratch) {
  if (is_thin(op)) return plan_thin(op, scratch);
  return suits_winograd(op) ? plan_winograd(op, scratch) : plan_direct(op, scratch);
}

Kernel plan(const ConvBackward& op, Scratch& scratch) {
  if (is_thin(op.forward) && op.dx == nullptr) return plan_thin(op, scratch);
  return suits_winograd(op.forward) ? plan_winograd(op, scratch) : plan_direct(op, scratch);
}

}  // namespace sweep::engine::cpu
