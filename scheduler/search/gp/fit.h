#pragma once

#include <vector>

#include "scheduler/search/gp/process.h"

namespace sweep::gp {

// What an input stands for, which sets the priors on its part of the kernel.
enum class InputKind {
  range,
  ladder,  // a range of separate values
  category,
  tally,     // the share of some categories that have one value
  progress,  // of a training, from 0 to 1
};

enum class Noise {
  unknown,
  large,  // as of yes-or-no outcomes, whose rate is wanted and not a curve through each of them
};

// These find the most probable kernel in a fixed number of steps. The data may not be empty.

// For values of about unit size, as they are.
Process fit_values(Data data, const std::vector<InputKind>& kinds, Noise noise = Noise::unknown);

// For gaps, as `warp` takes them. The warp is fitted along with the kernel, and the process holds the warped values.
Process fit_gaps(Data data, const std::vector<InputKind>& kinds);

}  // namespace sweep::gp
