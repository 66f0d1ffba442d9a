#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <string>
#include <vector>

#include "engine/data/config_error.h"
#include "engine/data/dataset.h"
#include "tests/unit/scratch_folder.h"

namespace sweep::engine {

// Data files are named as beside a sweep file in the scratch folder.
class DataTest : public testing::Test {
 protected:
  DataTest() {
    ::unsetenv("SWEEP_DIR");
    ::setenv("SWEEP_FILE_DIR", folder.path().c_str(), 1);
  }

  // "POINTER: MESSAGE"
  static std::string refusal(const Json& data, TargetKind targets) {
    try {
      load_dataset(data, targets);
    } catch (const ConfigError& error) {
      return error.pointer() + ": " + error.what();
    }
    return "accepted";
  }

  static std::vector<float> inputs_of(const Dataset& data, const Rows& rows) {
    const auto* bytes = reinterpret_cast<const std::uint8_t*>(rows.inputs.data());
    const auto* floats = reinterpret_cast<const float*>(bytes);
    const std::int64_t count = rows.count * data.shape.input_values();
    if (data.shape.input_type == InputType::uint8) return {bytes, bytes + count};
    return {floats, floats + count};
  }

  ScratchFolder folder;
};

}  // namespace sweep::engine
