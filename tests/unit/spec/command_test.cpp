#include "scheduler/spec/command.h"

#include <cstdlib>

#include "tests/unit/spec/files.h"

namespace sweep {
namespace {

const std::string kThree = "{lr: {value: 0.00001}, amp: {value: true}, ema: {value: false}}";
const CommandContext kContext{7, "/d/7", "t.py", "python", "/d/7/a.json", "/d/7/c.yaml", "/bin/engine", 99, 2};

Json only_trial(const Spec& spec) { return spec.space.params(*spec.space.draw(0)); }

std::vector<std::string> words_of(const std::string& parameters, const std::string& rest) {
  const Spec spec = parse(file_with(parameters, rest));
  return render_command(spec, only_trial(spec), kContext);
}

TEST(Command, RunsOnlyPythonScriptsThroughTheInterpreter) {
  EXPECT_THAT(words_of("{a: {value: 1}}", ""), ElementsAre("/usr/bin/env", "python", "t.py", "--a=1"));
  EXPECT_THAT(parse("program: ./t.sh\nmethod: grid\nparameters: " + kThree).command,
              ElementsAre("${program}", "${args}"));
}

TEST(Command, ExpandsEachMacro) {
  const std::vector<std::pair<std::string, std::vector<std::string>>> cases{
      {"${args}", {"--amp=True", "--ema=False", "--lr=1e-05"}},
      {"${args_no_hyphens}", {"amp=True", "ema=False", "lr=1e-05"}},
      {"${args_no_boolean_flags}", {"--amp", "--lr=1e-05"}},
      {"${args_no_equals}", {"--amp", "True", "--ema", "False", "--lr", "1e-05"}},
      {"${args_append_hydra}", {"+amp=True", "+ema=False", "+lr=1e-05"}},
      {"${args_override_hydra}", {"++amp=True", "++ema=False", "++lr=1e-05"}},
      {"${args_json}", {R"({"amp": true, "ema": false, "lr": 1e-05})"}},
      {"${args_json_file}", {"/d/7/a.json"}},
      {"-o=${trial_dir}/${trial_id}_${trial_seed}_${repeat}", {"-o=/d/7/7_99_2"}},
      {"$lr", {"1e-05"}},
      {"${envvar:PATH}:${envvar:SWEEP_NEVER_SET}", {std::getenv("PATH") + std::string(":SWEEP_NEVER_SET")}},
      {"$${lr} ${hydra:job} $5 ${", {"${lr} ${hydra:job} $5 ${"}}};
  for (const auto& [word, words] : cases) EXPECT_EQ(words_of(kThree, "command: ['" + word + "']"), words);
  EXPECT_TRUE(uses_args_json_file(parse(file_with(kThree, "env: {CONFIG: $args_json_file}"))));
  EXPECT_FALSE(uses_args_json_file(parse(file_with(kThree))));
}

TEST(Command, PrintsValuesAsPythonDoes) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"0.0001", "0.0001"},
      {"1.5e-5", "1.5e-05"},
      {"1e16", "1e+16"},
      {"3e6", "3000000"},
      {"123456789.125", "123456789.125"},
      {"null", "None"},
      {"\"a b\"", "a b"},
      {R"(["a", "it's", "\n\\", 1.0])", R"(['a', "it's", '\n\\', 1])"},
      {R"({"lr": 0.1, "on": true})", "{'lr': 0.1, 'on': True}"}};
  for (const auto& [value, text] : cases) EXPECT_EQ(python_text(json(value)), text);
  EXPECT_EQ(args_json(json(R"({"a": ["é", null, 32.0]})")), R"({"a": ["\u00e9", null, 32]})");
}

TEST(Command, SplitsALineAsAShellWouldAndKeepsValuesWhole) {
  EXPECT_THAT(words_of("{s: {value: 'x y; ${s}'}}", R"(command: A=1 run "a b" 'c"d' e\ f "" --s=${s})"),
              ElementsAre("/usr/bin/env", "A=1", "run", "a b", "c\"d", "e f", "", "--s=x y; ${s}"));
  EXPECT_THAT(words_of(kThree, "command: |\n  run \\\n    -a # why\n  -b"), ElementsAre("run", "-a", "-b"));
  EXPECT_THAT(words_of(kThree, "command: [true, true, 3.10, no, ~, '']"),
              ElementsAre("true", "True", "3.10", "no", ""));
}

TEST(Command, AParameterMayShareAMacrosName) {
  EXPECT_THAT(words_of("{env: {value: Pong}}", "command: ${env} run --env=${env} $env"),
              ElementsAre("/usr/bin/env", "run", "--env=Pong", "Pong"));
}

TEST(Command, LeavesOutTheOptionOfAnAbsentParameter) {
  const std::string parameters = "{o: {value: adam}, m: {value: 1, when: {o: sgd}}}";
  EXPECT_THAT(words_of(parameters, "command: run --m=${m} --m $m ${o}_${m} ${args}"),
              ElementsAre("run", "adam_", "--o=adam"));
  const Spec spec = parse(file_with(parameters, "env: {M: $m, O: 'is ${o}', N: 010}"));
  EXPECT_EQ(Json(render_env(spec, only_trial(spec), kContext)), json(R"({"O": "is adam", "N": "010"})"));
}

TEST(Command, TheEngineGetsTypedValues) {
  const Spec spec = parse(R"(method: grid
parameters: {n: {value: 8}, p: {value: 0.5, when: "n > 9"}, opt: {parameters: {lr: {value: 0.1}}}}
engine:
  model: [{dense: $n}, {dropout: $p}, relu]
  optimizer: $opt
  data: {csv: "fold${n}.csv"}
)");
  EXPECT_THAT(render_command(spec, only_trial(spec), kContext),
              ElementsAre("/bin/engine", "train", "--config",
                          R"({"data":{"csv":"fold8.csv"},"model":[{"dense":8},"relu"],"optimizer":{"lr":0.1}})"));
  EXPECT_EQ(spec.locations.at("/engine/model/2").column, 39);
}

TEST(Command, TheCommandLineReplacesTheFilesCommand) {
  const Spec spec = parse_spec("job: x\nmethod: grid\nparameters: " + kThree, "s.yaml", {.command = {"echo", "$lr"}});
  EXPECT_THAT(render_command(spec, only_trial(spec), kContext), ElementsAre("echo", "1e-05"));
}

TEST(Command, MistakesAreRefusedWithTheCure) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"command: run --x=${ampp}", "s.yaml:3:10: ${ampp} names no parameter or macro; did you mean 'amp'?"},
      {"command: run ${arg}", "did you mean 'args'?"},
      {"command: run | tee log", "no shell runs the command"},
      {"command: run 'open", "never closed"},
      {"command: bash -c 'run ${args}'", "several words"},
      {"command: python ${program}", "no 'program'"},
      {"engine: {epochs: $epochs}", "s.yaml:3:18: $epochs names no parameter"},
      {"engine: {epochs: 1}\nprogram: t.py", "not both"},
      {"job: a/b", "W&B Launch"},
      {"", "does not say what to run"}};
  for (const auto& [rest, message] : cases) {
    EXPECT_THAT(refusal(fmt::format("method: grid\nparameters: {}\n{}", kThree, rest)), HasSubstr(message));
  }
  EXPECT_THAT(parse(file_with(kThree, "command:\n- run\n-\n- --e=${ENTITY}")).notices,
              ElementsAre(HasSubstr("command[1] is empty"), HasSubstr("passed on as it is")));
}

}  // namespace
}  // namespace sweep
