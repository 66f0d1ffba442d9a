#pragma once

// Convolution by minimal filtering (Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks", 2016). A 6x6
// patch gives a 4x4 tile of a 3x3 convolution, or a 2x2 tile of a 5x5 one, with 36 multiplications in place of 144 or
// 100. oneDNN's direct convolutions already run at the processor's peak, so fewer multiplications is the only way on.

#include "engine/cpu/kernels.h"

namespace sweep::engine::cpu {

// Whether it can do this convolution, and faster. The answer depends on the shapes alone.
bool suits_winograd(const Conv& op);

Kernel plan_winograd(const Conv& op, Scratch& scratch);
Kernel plan_winograd(const ConvBackward& op, Scratch& scratch);

}  // namespace sweep::engine::cpu
