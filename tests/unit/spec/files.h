#pragma once

#include <gmock/gmock.h>

#include <string>

#include "scheduler/spec/parse.h"
#include "support/error.h"

namespace sweep {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

inline Spec parse(const std::string& text) { return parse_spec(text, "s.yaml"); }

// A valid file of three lines, then `parameters:` on the fourth, then whatever follows.
inline std::string file_with(const std::string& parameters, const std::string& rest = "",
                             const std::string& method = "random") {
  return "program: t.py\nmethod: " + method + "\nrun_cap: 30\nparameters: " + parameters + "\n" + rest;
}

template <typename Action>
std::string refusal_of(Action action) {
  try {
    action();
  } catch (const UserError& error) {
    return error.what();
  }
  return "(accepted)";
}

inline std::string refusal(const std::string& text) {
  return refusal_of([&] { parse(text); });
}

inline Json json(const std::string& text) { return Json::parse(text); }

}  // namespace sweep
