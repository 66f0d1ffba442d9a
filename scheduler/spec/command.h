#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "scheduler/spec/python_text.h"
#include "scheduler/spec/spec.h"

namespace sweep {

// What the macros of a command stand for in one attempt.
struct CommandContext {
  TrialId trial_id = 0;
  std::string trial_dir;
  std::string program;  // Spec::program, resolved
  std::string interpreter = "python";
  std::string args_json_file;
  std::string trial_config;  // the path of the filled `config_template`
  std::string engine;        // the path of sweep-engine
  std::uint64_t seed = 0;    // for ${trial_seed}: the attempt's SWEEP_SEED
  int repeat = 0;            // for ${repeat}: which of the trial's repeats this is, from 0
};

std::vector<std::string> render_command(const Spec& spec, const Json& params, const CommandContext& context);

// The file's `env`. A variable whose whole value is an absent parameter is left out.
std::map<std::string, std::string> render_env(const Spec& spec, const Json& params, const CommandContext& context);

// Whether `args_json(params)` must be written to `context.args_json_file` before the trial starts.
bool uses_args_json_file(const Spec& spec);

// The `engine` block with the trial's values, which keep their types. An entry whose parameter is absent is left out.
Json render_engine(const Spec& spec, const Json& params);

}  // namespace sweep
