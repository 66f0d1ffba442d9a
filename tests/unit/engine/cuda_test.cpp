// CUDA beside the CPU, which is the reference. tests/e2e/test_engine_cuda_stand_in.py also runs these on the stand-in.

#include "tests/unit/engine/cases.h"

namespace sweep::engine {
namespace {

struct Outcome {
  std::vector<float> first_gradients;
  std::vector<float> parameters;
  std::vector<float> statistics;
  std::map<std::string, double> metrics;
};

// One epoch holds a plain run of the step, its capture as a graph, two replays and a short batch.
Outcome first_epoch(const Case& test, BackendGroup backends) {
  Trainer trainer(test.config, test.dataset, std::move(backends), {.seed = 1});
  trainer.run_epoch([] { return false; });
  Outcome outcome{values_of(trainer.replica(0), Array::gradients)};
  outcome.metrics = trainer.run_epoch([] { return true; })->metrics;
  outcome.parameters = values_of(trainer.replica(0), Array::parameters);
  outcome.statistics = values_of(trainer.replica(0), Array::statistics);
  return outcome;
}

void expect_agreement(const Case& test, Precision precision, double tolerance) {
  const Outcome expected = first_epoch(test, cpu_backends(1));
  const Outcome actual = first_epoch(test, cuda_backends({1, precision}));
  EXPECT_LE(relative_error(actual.first_gradients, expected.first_gradients), tolerance);
  EXPECT_LE(relative_error(actual.parameters, expected.parameters), tolerance);
  EXPECT_LE(relative_error(actual.statistics, expected.statistics), tolerance);
  for (const char* name : {"train_loss", "val_loss"}) {
    EXPECT_NEAR(actual.metrics.at(name), expected.metrics.at(name), tolerance * expected.metrics.at(name)) << name;
  }
}

// Sizes at which the kernels' sums are split among blocks, and convolutions that cuDNN does with a stride.
const Json& cases_for_gpus() {
  static const Json list = Json::parse(R"({
    "many_pixels": {"input": [41, 37, 1], "batch_size": 12,
      "model": [{"conv2d": 3}, "batch_norm", "tanh", {"avg_pool": 2}, "layer_norm", "flatten", {"dense": 3}]},
    "many_rows": {"input": [3], "batch_size": 700, "clip_norm": 0.01,
      "model": [{"dense": 70}, "batch_norm", "tanh", {"dense": 70}, {"dense": 3}]},
    "many_channels": {"input": [2], "loss": "mse", "optimizer": {"name": "sgd", "lr": 1e-4},
      "model": [{"dense": 5003}, "layer_norm", {"dense": 3}]},
    "strides": {"input": [12, 11, 8],
      "model": [{"conv2d": 8}, {"conv2d": {"filters": 9, "stride": 2, "padding": 1}}, "tanh",
        {"conv2d": {"filters": 8, "kernel": 2, "padding": "same"}}, {"conv2d": {"filters": 5, "kernel": 1, "stride": 2}},
        "flatten", {"dense": 3}]}})");
  return list;
}

class Cuda : public testing::Test {
 protected:
  void SetUp() override {
    if (named_gpus() == 0) GTEST_SKIP() << "CUDA_VISIBLE_DEVICES names no GPU";
  }
  void TearDown() override { ::unsetenv("SWEEP_CUDNN"); }

  static void expect_all_agree(Precision precision, double tolerance) {
    for (const Json* list : {&case_list(), &cases_for_gpus()}) {
      for (const auto& item : list->items()) {
        SCOPED_TRACE(item.key());
        expect_agreement(make_case(item.value()), precision, tolerance);
      }
    }
  }
};

TEST_F(Cuda, AgreesWithTheCpu) { expect_all_agree(Precision::fp32, 2e-4); }

// bf16 keeps 8 bits of each activation, which also changes what some windows pick.
TEST_F(Cuda, AgreesWithTheCpuInBf16) { expect_all_agree(Precision::bf16, 0.1); }

TEST_F(Cuda, AgreesWithTheCpuWithoutCudnn) {
  ::setenv("SWEEP_CUDNN", "off", 1);
  expect_agreement(make_case(cases_for_gpus()["strides"]), Precision::fp32, 2e-4);
}

TEST_F(Cuda, RepeatsBitForBit) {
  for (const Precision precision : {Precision::fp32, Precision::bf16}) {
    for (const auto& item : cases_for_gpus().items()) {
      const Case test = make_case(item.value());
      const auto train = [&] { return first_epoch(test, cuda_backends({1, precision})).parameters; };
      EXPECT_TRUE(train() == train()) << item.key();
    }
  }
}

}  // namespace
}  // namespace sweep::engine
