#pragma once

#include <string>
#include <vector>

#include "scheduler/setup.h"

namespace sweep {

struct EngineReport {
  std::string summary;  // one trial's layers, parameter count and memory
  std::vector<std::string> notices;
};

enum class DataReading { headers, whole };

// Has sweep-engine check a sample of the trials, if the file has an `engine:` block. Throws UserError, with the line
// and column, if none of them could run; a mistake that only some values make is a notice.
EngineReport check_engine(const Spec& spec, const Setup& setup, DataReading reading);

}  // namespace sweep
