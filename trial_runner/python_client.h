#pragma once

#include <span>
#include <string_view>
#include <utility>

#include "support/files.h"

namespace sweep {

// Writes files that sweep_embed has built into this executable.
void install_files(std::span<const std::pair<std::string_view, std::string_view>> files, const fs::path& folder);

// Writes the `sweep_trial` package that is built into this executable under `folder`, for a trial's PYTHONPATH.
void install_python_client(const fs::path& folder);

// The same for the `wandb` package that records a script's calls locally.
void install_wandb_stand_in(const fs::path& folder);

}  // namespace sweep
