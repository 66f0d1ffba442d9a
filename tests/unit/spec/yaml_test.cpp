#include "scheduler/spec/yaml.h"

#include <algorithm>

#include "support/random.h"
#include "tests/unit/spec/files.h"

namespace sweep {
namespace {

TEST(Yaml, ReadsScalarsAsWandbDoes) {
  const std::vector<std::pair<std::string, std::string>> cases{{"1e-4", "0.0001"},
                                                               {"3e6", "3000000.0"},
                                                               {"-.5", "-0.5"},
                                                               {"5.", "5.0"},
                                                               {"!!float 1", "1.0"},
                                                               {"'1e-4'", "\"1e-4\""},
                                                               {"yes", "true"},
                                                               {"Off", "false"},
                                                               {"y", "\"y\""},
                                                               {"None", "\"None\""},
                                                               {"~", "null"},
                                                               {"'null'", "\"null\""},
                                                               {"010", "8"},
                                                               {"008", "\"008\""},
                                                               {"0x10", "16"},
                                                               {"0o17", "\"0o17\""},
                                                               {"1_000", "1000"},
                                                               {"1:30", "90"},
                                                               {"inf", "\"inf\""},
                                                               {".inf", "\"inf\""},
                                                               {"2024-01-01", "\"2024-01-01\""},
                                                               {"1.2.3", "\"1.2.3\""},
                                                               {"!!str 5", "\"5\""},
                                                               {"-", "[null]"},
                                                               {"1e999", "\"1e999\""},
                                                               {"18446744073709551615", "18446744073709551615"},
                                                               {".", "\".\""}};
  for (const auto& [written, read] : cases) EXPECT_EQ(to_text(parse_value(written)), read) << written;
}

TEST(Yaml, GivesNoticeOfSurprisingScalars) {
  EXPECT_THAT(parse(file_with("{a: {values: [010, no, 7, true]}}")).notices,
              ElementsAre(HasSubstr("reads 010 as 8"), HasSubstr("reads no as false")));
}

TEST(Yaml, MergesAnchorsUnderOwnKeys) {
  EXPECT_EQ(parse_value("a: &a {min: 1, max: 2}\nb: {max: 3, <<: *a}")["b"], json(R"({"min": 1, "max": 3})"));
}

TEST(Yaml, ReadsFilesAsEditorsSaveThem) {
  const std::string plain = "program: t.py\nmethod: grid\nparameters:\n  a:\n    values:\n    - 1\n    - x\n";
  std::string windows = "\xEF\xBB\xBF";
  std::string wide = "\xFF\xFE";
  for (const char c : plain) {
    windows += c == '\n' ? "  \r\n" : std::string(1, c);
    wide += {c, '\0'};
  }
  std::string old_mac = plain;
  std::ranges::replace(old_mac, '\n', '\r');
  for (const std::string& text : {windows, old_mac, wide, "---\n" + plain + "...\n", plain + "---\n"}) {
    const Spec spec = parse(text);
    EXPECT_EQ(spec.program, "t.py");
    EXPECT_EQ(spec.space.params(Point{1.0})["a"], "x");
  }
}

TEST(Yaml, RefusesBrokenTextWithItsPlace) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"a: 1\nb: 2\na: 3\n", "s.yaml:3:1: duplicate key 'a': it is first given on line 1"},
      {"metric:\n\tname: x\n", "s.yaml:2:6: not valid YAML: illegal map value; indent with spaces, not tabs"},
      {"parameters:\n  a:\n  \tmin: 1\n", "tabs"},
      {"command: [a, ${lr}]\n", "write $name"},
      {"a: [1, 2\nb: 3\n", "not valid YAML"},
      {"name: \"open\nmethod: grid\n", "s.yaml:1:7: not valid YAML"},
      {"a: 1\nb: [1, 2\n\n", "s.yaml:2:4: not valid YAML"},
      {"a: 1\n---\nb: 2\n", "s.yaml:3:1: a second YAML document"},
      {"name: caf\xE9\n", "s.yaml:1:7: this is not UTF-8"},
      {"name: \"a\\0\"\n", "NUL"},
      {"a: &a [*a]\n", "inside its own anchor"},
      {"a: !!python/name:os.system x\n", "the tags are"},
      {"metric:\n\u00a0\u00a0name: x\n", "no-break"},
      {", a\n", "stray comma"},
      {"", "a sweep file must be a map"},
      {"- a\n", "not a list"}};
  for (const auto& [text, message] : cases) EXPECT_THAT(refusal(text), HasSubstr(message)) << text;
}

TEST(Yaml, RefusesFilesBeyondItsLimits) {
  EXPECT_THAT(refusal(std::string(kMaxFileBytes + 1, '#')), HasSubstr("at most 2.0 MB"));
  EXPECT_THAT(refusal("a: " + std::string(10'000, '[')), HasSubstr("nested more than 50 deep"));
  std::string laughs = "k0: &k0 [x, x]\n";
  for (int i = 1; i < 40; ++i) laughs += fmt::format("k{0}: &k{0} [*k{1}, *k{1}]\n", i, i - 1);
  EXPECT_THAT(refusal(laughs), HasSubstr("more than 250000 values"));
  std::string many;
  for (int i = 0; i <= 1000; ++i) many += fmt::format("\n  p{}: {{value: 1}}", i);
  EXPECT_THAT(refusal(file_with(many)), HasSubstr("at most 1000 parameters"));
}

TEST(Yaml, DamagedFilesAreAcceptedOrRefusedButNeverCrash) {
  const std::string whole = R"(command: run --lr=${lr} $g.n ${args}
metric: {name: loss, goal: minimize}
parameters:
  lr: {distribution: q_log_uniform_values, min: 1e-3, max: 1, q: 0.001}
  opt: &o {values: [a, b], probabilities: [0.5, 0.5]}
  g:
    when: {opt: a}
    parameters: {n: {min: 1, max: 4}, m: {expr: "n * 2 if lr > 0.1 else n"}}
constraints: [g.n < 4]
try_first: [{lr: 0.5}]
early_terminate: {type: pbt, max_iter: 9, mutate: [lr]}
checkpoints: {every: 10m, max_disk: 1GB, files: ["*.pt"]}
)";
  constexpr std::string_view kBytes = " \n:-[]{},'\"$&*!0.9ea";
  Random random(1);
  int accepted = 0;
  for (int round = 0; round < 400; ++round) {
    std::string text = whole;
    const std::size_t at = random() % text.size();
    text.replace(at, random() % 4, random() % 2, kBytes[random() % kBytes.size()]);
    const std::string message = refusal(text);
    accepted += message == "(accepted)" ? 1 : 0;
    if (message != "(accepted)") {
      EXPECT_THAT(message, testing::ContainsRegex("^s.yaml:[0-9]+:[0-9]+: ")) << text;
    }
  }
  EXPECT_GT(accepted, 20);
}

}  // namespace
}  // namespace sweep
