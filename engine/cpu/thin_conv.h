#pragma once

// Convolution of images with very few channels, as in a model's first layer. oneDNN spreads input channels over a
// vector's lanes or pays for each one's setup, and reaches a fifth of the peak rate on these.

#include "engine/cpu/kernels.h"

namespace sweep::engine::cpu {

bool is_thin(const Conv& op);

Kernel plan_thin(const Conv& op, Scratch& scratch);
// Only for an operation without `dx`.
Kernel plan_thin(const ConvBackward& op, Scratch& scratch);

}  // namespace sweep::engine::cpu
