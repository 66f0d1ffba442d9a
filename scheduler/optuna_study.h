#pragma once

#include <string>

#include "support/files.h"
#include "support/json.h"

namespace sweep {

// What `sweep import` takes from an Optuna study in an SQLite file.
struct OptunaStudy {
  // `name` may be empty if the file holds one study. Throws UserError.
  static OptunaStudy read(const fs::path& file, const std::string& name);

  std::string name;
  Json metrics = Json::array();      // as in a sweep file, with a name only if the study has one
  Json parameters = Json::object();  // as in a sweep file, each as the latest trial drew it
  Json trials = Json::array();       // the completed ones with finite values: {params, values}
  std::int64_t trials_left_out = 0;
};

}  // namespace sweep
