#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "scheduler/spec/complete.h"
#include "scheduler/spec/edit.h"
#include "scheduler/spec/spec.h"

namespace sweep {

// What the command line puts in place of the file's keys.
struct Overrides {
  std::vector<std::string> command;
  std::optional<std::int64_t> run_cap;
  std::optional<int> parallel;
  std::optional<std::uint64_t> seed;
};

// Reads no file. Throws UserError as "file:line:column: the rule broken".
Spec parse_spec(std::string_view text, const std::string& file_name, const Overrides& overrides = {});

// A value typed on the command line, read as it would be in the file: `1e-4`, `adam`, `[64, 64]`. Throws UserError.
Json parse_value(std::string_view text);

}  // namespace sweep
