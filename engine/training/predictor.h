#pragma once

#include <vector>

#include "engine/backend/backend.h"
#include "engine/data/dataset.h"
#include "support/files.h"

namespace sweep::engine {

// Runs a checkpoint's model on `inputs.validation`, as load_inputs gives it for the checkpoint's preprocessing.
// Gives [rows, outputs] as the last layer does: logits, or targets that are still scaled. Throws UserError.
std::vector<float> predict_outputs(const fs::path& checkpoint, const Dataset& inputs, Backend& backend);

}  // namespace sweep::engine
