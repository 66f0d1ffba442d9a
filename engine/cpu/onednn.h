#pragma once

// All that the back end asks of oneDNN, whose interface differs between versions 2 and 3.

#include "engine/cpu/kernels.h"

namespace sweep::engine::cpu {

// c = a b, for each of `batch` triples of dense, row-major matrices that lie one after another.
struct Product {
  Index batch = 1;
  Index rows = 0;               // of a and c
  Index depth = 0;              // columns of a, rows of b
  Index columns = 0;            // of b and c
  bool a_transposed = false;    // stored as [depth, rows]
  bool b_transposed = false;    // stored as [columns, depth]
  bool accumulate = false;      // c += a b
  const float* bias = nullptr;  // added to each row
  Index scratch_start = 0;      // the caller keeps this many bytes of the scratch memory for itself
};

using ProductKernel = std::function<void(const float* a, const float* b, float* c)>;

ProductKernel plan_product(const Product& product, Scratch& scratch);
// By the product that copies the weights into panels as it goes, and so reads them in order.
Kernel plan_streaming(const Dense& op);
Kernel plan_direct(const Conv& op, Scratch& scratch);
Kernel plan_direct(const ConvBackward& op, Scratch& scratch);

}  // namespace sweep::engine::cpu
