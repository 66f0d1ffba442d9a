#pragma once

#include <map>
#include <string>

#include "scheduler/spec/spec.h"
#include "support/files.h"
#include "trial_runner/messages.h"

namespace sweep {

// The `wandb` package that a sweep's trials import, and the variables that a W&B agent would give them.
class WandbStandIn {
 public:
  // Writes the package under the sweep's client folder. `is_mentioned`: whether the program's source names wandb.
  WandbStandIn(const Spec& spec, const fs::path& sweep_dir, const fs::path& workdir, bool is_mentioned);

  // `client_path` is the client folder as PYTHONPATH spells it.
  void prepare(order::Launch& launch, const std::string& client_path) const;

  // Whether a trial has started a local run, since the sweep was started or resumed.
  bool is_used() const;
  // Whether one has given the sweep's metric through wandb.
  bool carries_metric() const;

 private:
  Wandb mode_;
  fs::path folder_;
  std::string sweep_id_;
  bool writes_parameters_;
  std::map<std::string, std::string> variables_;
};

}  // namespace sweep
