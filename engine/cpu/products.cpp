#include "engine/cpu/kernels.h"
#include "engine/cpu/onednn.h"

namespace sweep::engine::cpu {

Kernel plan(const Dense& op, Scratch& scratch) {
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

Kernel plan(const Conv& op, Scratch& scratch) { return plan_direct(op, scratch); }

Kernel plan(const ConvBackward& op, Scratch& scratch) { return plan_direct(op, scratch); }

}  // namespace sweep::engine::cpu
