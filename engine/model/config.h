#pragma once

#include "engine/backend/backend.h"
#include "engine/data/dataset.h"
#include "support/json.h"

namespace sweep::engine {

// The `engine:` block, checked. `data` and `model` are checked by those that read them, since they need the files.
struct Config {
  Json data;
  Json model;
  LossKind loss = LossKind::cross_entropy;
  Optimizer optimizer;
  Index batch_size = 0;
  Index epochs = 0;
  bool shuffle = true;
  Precision precision = Precision::fp32;

  // The schedule, with its lengths in epochs.
  ScheduleKind schedule_kind = ScheduleKind::constant;
  double warmup_epochs = 0;
  double drop_epochs = 0;
  double drop_factor = 0;
  double final_share = 0;

  TargetKind targets() const { return loss == LossKind::mse ? TargetKind::numbers : TargetKind::classes; }
  Schedule schedule(Index steps_per_epoch) const;
};

// Throws ConfigError.
Config parse_config(const Json& block);

}  // namespace sweep::engine
