#pragma once

#include <optional>
#include <string>
#include <vector>

#include "scheduler/ledger.h"

namespace sweep {

// Something that a user asks of a sweep, whether or not it is running.
struct Request {
  enum class Kind { pause, resume, cancel, add };

  static Request from_json(const Json& json);
  Json to_json() const;

  Kind kind = Kind::pause;
  std::optional<TrialId> trial;  // unset: the whole sweep
  std::optional<Step> step;      // resume: start a new trial from this checkpoint
  Json params;                   // add
};

// Does all of it but signalling the trials that are running, and returns what to tell the user. Throws UserError.
std::vector<std::string> apply_request(const Request& request, const Spec& spec, Ledger& ledger);

}  // namespace sweep
