#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scheduler/placement/placer.h"
#include "scheduler/program.h"
#include "scheduler/setup.h"
#include "scheduler/source_version.h"

namespace sweep {

// All that is checked before a sweep starts or resumes. Making one changes nothing, and throws UserError.
struct RunPlan {
  explicit RunPlan(Setup from);

  // Reads the earlier sweep that the file names, if it names one.
  void load_warm_start();
  // What the store needs to know of it.
  std::map<std::string, Json> to_settings(const fs::path& sweep_dir) const;

  Setup setup;
  Spec spec;
  Program program;
  std::vector<std::string> notices;
  std::optional<std::int64_t> most_trials;
  std::vector<std::string> gpus;
  Placer placer;
  SourceVersion source;
  Json warm_start;  // null unless it was loaded
};

}  // namespace sweep
