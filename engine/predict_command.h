#pragma once

#include "support/files.h"

namespace sweep::engine {

struct PredictOptions {
  fs::path checkpoint;
  fs::path input;
  bool json = false;  // or else CSV
};

// Prints a prediction for each row of the input, in its order.
void predict_command(const PredictOptions& options);

}  // namespace sweep::engine
