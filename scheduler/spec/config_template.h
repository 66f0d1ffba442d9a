#pragma once

#include <string>
#include <vector>

#include "scheduler/spec/command.h"

namespace sweep {

// A program's own configuration file, YAML or JSON, with placeholders for a trial's values. No value can change the
// file's structure.
class ConfigTemplate {
 public:
  // Throws UserError if the text is not valid in the format that the ending of `spec.config_template` names.
  ConfigTemplate(const Spec& spec, std::string text);

  std::string fill(const Space& space, const Json& params, const CommandContext& context) const;

  // The placeholders that name nothing of ours, and stay as they are.
  const std::vector<std::string>& strangers() const { return strangers_; }

 private:
  std::string text_;
  bool is_json_;
  std::vector<std::string> strangers_;
};

// YAML that PyYAML reads back as this value.
std::string yaml_text(const Json& value);

}  // namespace sweep
