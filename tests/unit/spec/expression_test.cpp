#include "scheduler/spec/expression.h"

#include <gmock/gmock.h>

namespace sweep {
namespace {

// With n = 7, `a-word` = "x", and any other name absent.
std::string outcome(const std::string& text) {
  try {
    Expression expression(text);
    expression.bind([](const std::string& name) { return name == "n" ? 0 : name == "a-word" ? 1 : 2; });
    const std::vector<MaybeValue> values{Json(7), Json("x"), std::nullopt};
    const MaybeValue value = expression.evaluate(values);
    return value ? to_text(*value) : "absent";
  } catch (const ExpressionError& error) {
    return error.what();
  }
}

TEST(Expression, ComputesAsPythonDoes) {
  const std::vector<std::pair<std::string, std::string>> cases{{"1 + 2 * n - 3 - 1", "11"},
                                                               {"(1 + 2) * n", "21"},
                                                               {"n / 2", "3.5"},
                                                               {"-n // 2", "-4"},
                                                               {"-n % 3", "2"},
                                                               {"-2 ** 2", "-4"},
                                                               {"2 ** 3 ** 2", "512"},
                                                               {"2 ** -1", "0.5"},
                                                               {"n * 1e1", "70.0"},
                                                               {"round(2.5)", "2"},
                                                               {"round(0.126, 2)", "0.13"},
                                                               {"max(1, n, 2.5)", "7"},
                                                               {"int(-1.5) + ceil(0.2) + abs(-n)", "7"},
                                                               {"log2(8) + sqrt(4)", "5.0"},
                                                               {"1 < n <= 7", "true"},
                                                               {"9 > n > 8", "false"},
                                                               {"0.1 + 0.2 <= 0.3", "true"},
                                                               {"`a-word` in ['x', \"y\"]", "true"},
                                                               {"n not in (1, 7.0)", "false"},
                                                               {"not n == 7 or True", "true"},
                                                               {"'a' if n > 9 else 'b' if n > 5 else None", "\"b\""},
                                                               {"[n, n * 2]", "[7,14]"},
                                                               {"n > 9 and 1 / 0 > 1", "false"}};
  for (const auto& [text, result] : cases) EXPECT_EQ(outcome(text), result) << text;
}

TEST(Expression, HasNoValueWhereAnAbsentParameterDecides) {
  EXPECT_EQ(outcome("gone + 1"), "absent");
  EXPECT_EQ(outcome("gone > 1 and n == 7"), "absent");
  EXPECT_EQ(outcome("gone > 1 and n == 8"), "false");
  EXPECT_EQ(outcome("gone > 1 or n == 7"), "true");
  EXPECT_EQ(outcome("gone if gone > 0 else n"), "7");
}

TEST(Expression, ExplainsWhatItCannotDo) {
  const std::vector<std::pair<std::string, std::string>> cases{{"n +", "a value is missing"},
                                                               {"(n", "')' is missing"},
                                                               {"n ^ 2", "did you mean '**'?"},
                                                               {"'a", "never closed"},
                                                               {"sqr(n)", "did you mean 'sqrt'?"},
                                                               {"min(n)", "cannot take 1 argument"},
                                                               {"$n", "bare name"},
                                                               {"n % 0", "not a finite number"},
                                                               {"10 ** 30", "larger than"},
                                                               {"n in 7", "needs a list"},
                                                               {std::string(100'000, '('), "more than 500"}};
  for (const auto& [text, message] : cases) EXPECT_THAT(outcome(text), testing::HasSubstr(message));
}

}  // namespace
}  // namespace sweep
