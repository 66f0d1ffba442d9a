#include <gmock/gmock.h>

#include "engine/data/config_error.h"
#include "engine/training/summary.h"
#include "tests/unit/engine/cases.h"

namespace sweep::engine {
namespace {

using testing::HasSubstr;

// For 28x28x1 images in 10 classes, unless `shape` says otherwise.
Plan plan_of(const std::string& changes, const DataShape& shape = {{28, 28, 1}, InputType::uint8, 10, 1000, 100}) {
  Json block = Json::parse(R"({"data": {}, "loss": "cross_entropy", "model": ["flatten", {"dense": 10}]})");
  block.update(Json::parse("{" + changes + "}"));
  return {parse_config(block), shape};
}

TEST(Config, MistakesNameTheirPlaceAndTheRule) {
  const std::vector<std::array<std::string, 3>> mistakes = {
      {R"("epoch": 3)", "/epoch", "did you mean 'epochs'?"},
      {R"("loss": null)", "/loss", "loss is missing; it must be one of cross_entropy, mse"},
      {R"("batch_size": 0.5)", "/batch_size", "batch_size must be a whole number of at least 1, not 0.5"},
      {R"("optimizer": "adma")", "/optimizer", "did you mean 'adam'?"},
      {R"("optimizer": {"lr": -1})", "/optimizer/lr", "optimizer.lr must be a number of at least 0, not -1"},
      {R"("optimizer": {"a/b": 1})", "/optimizer/a~1b", "optimizer has no setting 'a/b'; it has name, lr,"},
      {R"("schedule": "step")", "/schedule", "schedule.every is missing"},
      {R"("model": {"dense": 10})", "/model", "model must be a list of layers"},
      {R"("model": [])", "/model", "no layer that learns"},
      {R"("model": ["flaten"])", "/model/0", "did you mean 'flatten'?"},
      {R"("model": ["flatten", "dense"])", "/model/1", "dense.units is missing"},
      {R"("model": [{"conv2d": null, "filters": 8}])", "/model/0", "one name with its settings"},
      {R"("model": [{"conv2d": {"filter": 8}}])", "/model/0/conv2d/filter", "did you mean 'filters'?"},
      {R"("model": [{"dropout": 1}])", "/model/0/dropout", "dropout must be a number of at least 0 and below 1, not 1"},
      {R"("model": [{"relu": 2}])", "/model/0/relu", "relu must be given without settings"},
      {R"("model": [{"dense": 10}])", "/model/0", "gets a 28x28x1 image; put `flatten`"},
      {R"("model": ["flatten", {"conv2d": 4}])", "/model/1", "conv2d needs an image but gets a vector of 784 values"},
      {R"("model": ["flatten", {"dense": 9}])", "/model/1", "gives 9, but the data needs 10 outputs"},
      {R"("model": [{"repeat": {"times": 5, "layers": ["relu", "max_pool"]}}])", "/model/0/repeat/layers/1",
       "the 2x2 window of max_pool does not fit its input, which is 1x1x1"},
      {R"("model": [{"repeat": {"times": 1e9, "layers": []}}])", "/model/0/repeat/layers", "too many layers"},
      {R"("model": [{"residual": [{"conv2d": 1}]}])", "/model/0",
       "cannot add its layers' 26x26x1 to its shortcut's 28x28x1"},
      {R"("model": [{"residual": ["flatten"]}])", "/model/0/residual/0", "cannot be inside a residual block"},
      {R"("model": ["flatten", {"dense": 1e9}, {"dense": 1e9}])", "/model/2", "too many"},
      {R"("model": ["flatten", "batch_norm", {"dense": 10}], "batch_size": 1)", "/model/1", "at least 2 rows"},
  };
  for (const auto& [changes, pointer, words] : mistakes) {
    try {
      plan_of(changes);
      ADD_FAILURE() << "accepted " << changes;
    } catch (const ConfigError& error) {
      EXPECT_EQ(error.pointer(), pointer) << changes;
      EXPECT_THAT(error.what(), HasSubstr(words));
    }
  }
}

TEST(Config, TakesWhatParametersBecome) {
  const Plan plan = plan_of(R"("batch_size": 64.0, "optimizer": {"name": "adam", "momentum": 0.9, "lr": null},
      "model": [null, {}, {"flatten": null}, {"repeat": {"times": 0, "layers": [{"dense": 5}]}}, {"dense": 10.0}])");
  EXPECT_EQ(plan.config.batch_size, 64);
  EXPECT_EQ(plan.config.optimizer.learning_rate, 1e-3);
  EXPECT_EQ(plan.architecture.value_count(Store::parameters), 7850);
}

TEST(Config, ALoneLastRowIsLeftOutOnlyWithBatchNorm) {
  EXPECT_EQ(plan_of(R"("batch_size": 333)").rows(Phase::training), 1000);
  EXPECT_EQ(plan_of(R"("batch_size": 333, "model": ["batch_norm", "flatten", {"dense": 10}])").rows(Phase::training),
            999);
}

TEST(Config, TheDescriptionOfAModelGivesItAgain) {
  for_each_case([](const Case& test) {
    const DataShape& shape = test.dataset.shape;
    const Architecture first = parse_architecture(test.config.model, shape.input, shape.outputs);
    const Architecture second = parse_architecture(first.to_json(), shape.input, shape.outputs);
    EXPECT_EQ(second.to_json(), first.to_json());
    EXPECT_EQ(second.parameter_length, first.parameter_length);
  });
}

TEST(Summary, CountsALargeNetwork) {
  const std::string summary = summarize(plan_of(R"("loss": "mse", "model": [
      {"conv2d": {"filters": 32, "kernel": 7, "padding": "same"}}, "relu", "batch_norm", {"max_pool": 2}, {"dropout": 0.1},
      {"conv2d": {"filters": 128, "kernel": 3, "padding": "same"}}, "relu", "batch_norm", {"max_pool": 2}, {"dropout": 0.1},
      "flatten", {"dense": 1024}, "relu", "batch_norm", {"dense": 30}])",
                                                {{96, 96, 1}, InputType::uint8, 30, 2000, 140}));
  EXPECT_THAT(summary, HasSubstr("75,572,574 values"));
  EXPECT_THAT(summary, testing::ContainsRegex("8 max_pool +24x24x128\n"));
  EXPECT_THAT(summary, testing::ContainsRegex("11 dense +1024 +75,498,496\n"));
  EXPECT_THAT(summary, HasSubstr("model 302"));
}

}  // namespace
}  // namespace sweep::engine
