#include "store/records.h"

#include <algorithm>
#include <array>
#include <chrono>

#include "support/error.h"

namespace sweep {
namespace {

constexpr std::array<std::string_view, 7> kStateNames{"queued", "running", "paused",   "completed",
                                                      "pruned", "failed",  "cancelled"};

}  // namespace

std::string_view name_of(TrialState state) { return kStateNames.at(static_cast<std::size_t>(state)); }

TrialState trial_state_named(std::string_view name) {
  const auto* found = std::ranges::find(kStateNames, name);
  if (found == kStateNames.end()) throw std::runtime_error(fmt::format("'{}' is not a trial's state", name));
  return static_cast<TrialState>(found - kStateNames.begin());
}

double timestamp() {
  return std::chrono::duration<double>(std::chrono::system_clock::now().time_since_epoch()).count();
}

}  // namespace sweep
