#pragma once

#include <optional>

#include "engine/model/config.h"
#include "support/files.h"

namespace sweep::engine {

struct TrainOptions {
  std::optional<fs::path> weights;  // to start from
  std::optional<fs::path> save;     // for a checkpoint after the last epoch
};

// Trains as a trial of the sweep that started this process, if one did. Returns when finished, paused or stopped.
void train_command(const Config& config, const TrainOptions& options);

}  // namespace sweep::engine
