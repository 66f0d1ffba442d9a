#include <gmock/gmock.h>

#include <utility>

#include "engine/training/predictor.h"
#include "support/error.h"
#include "tests/unit/engine/cases.h"
#include "tests/unit/scratch_folder.h"

namespace sweep::engine {
namespace {

using Metrics = std::map<std::string, double>;

std::vector<Metrics> finish(Trainer& trainer) {
  std::vector<Metrics> reports;
  while (trainer.progress().epochs < trainer.plan().config.epochs)
    reports.push_back(trainer.run_epoch([] { return true; })->metrics);
  return reports;
}

std::map<std::string, std::string> saved_hashes(const Trainer& trainer) {
  const ScratchFolder folder;
  trainer.save(folder.path());
  std::map<std::string, std::string> hashes;
  for (const auto& file : fs::directory_iterator(folder.path())) hashes[file.path().filename()] = hash_file(file);
  return hashes;
}

void expect_same_model(const Replica& actual, const Replica& expected, double tolerance) {
  for (const Array array : {Array::parameters, Array::statistics}) {
    EXPECT_LE(relative_error(values_of(actual, array), values_of(expected, array)), tolerance);
  }
}

class Training : public OnEachDevice {
 protected:
  // Stops at every chance, and goes on in a new trainer with another seed: it has only the checkpoint to go by.
  static void expect_exact_resume(const Case& test, int replicas) {
    Trainer unbroken(test.config, test.dataset, backends(replicas), {.seed = 1});
    const std::vector<Metrics> expected = finish(unbroken);

    const ScratchFolder folder;
    std::vector<Metrics> reports;
    int pauses_in_training = 0;
    bool paused_in_validation = false;
    for (Start start{.seed = 1};; start = {.seed = 2, .checkpoint = folder.path()}) {
      Trainer trainer(test.config, test.dataset, backends(replicas), start);
      if (trainer.progress().epochs == test.config.epochs) {
        EXPECT_EQ(saved_hashes(trainer), saved_hashes(unbroken));
        break;
      }
      const bool validating = trainer.progress().rows == trainer.plan().rows(Phase::training);
      const auto result = trainer.run_epoch([&] { return validating && std::exchange(paused_in_validation, true); });
      if (result) reports.push_back(result->metrics);
      pauses_in_training += validating ? 0 : 1;
      trainer.save(folder.path());
    }
    EXPECT_EQ(reports, expected);
    EXPECT_EQ(pauses_in_training, 10);
  }

  static bool has_replicas(int count) { return GetParam() == Device::cpu || named_gpus() >= count; }
};
SWEEP_ON_EACH_DEVICE(Training);

TEST_P(Training, ResumesBitForBit) {
  for_each_case([](const Case& test) { expect_exact_resume(test, 1); });
}

TEST_P(Training, ReplicasResumeBitForBit) {
  if (!has_replicas(2)) GTEST_SKIP() << "needs two GPUs";
  expect_exact_resume(make_case(case_list()["relu_norm_pool_dropout"]), 2);
}

// With three, the last batch of two rows leaves one replica without a share.
TEST_P(Training, ReplicasTrainAsOneDoes) {
  if (!has_replicas(2)) GTEST_SKIP() << "needs two GPUs";
  for_each_case([](const Case& test) {
    Trainer one(test.config, test.dataset, backends(), {});
    const Metrics expected = finish(one).back();
    for (int count = 2; count <= 3 && has_replicas(count); ++count) {
      Trainer several(test.config, test.dataset, backends(count), {});
      const Metrics metrics = finish(several).back();
      for (const auto& [name, value] : expected) EXPECT_NEAR(metrics.at(name), value, 1e-3 * value) << name;
      expect_same_model(several.replica(0), one.replica(0), 1e-3);
      expect_same_model(several.replica(count - 1), several.replica(0), 0);
    }
  });
}

TEST_P(Training, ResumesOnOtherDevices) {
  const Case test = make_case(case_list()["relu_norm_pool_dropout"]);
  Trainer unbroken(test.config, test.dataset, cpu_backends(1), {});
  finish(unbroken);

  const ScratchFolder folder;
  Trainer first(test.config, test.dataset, cpu_backends(3), {});
  EXPECT_FALSE(first.run_epoch([] { return false; }));
  first.save(folder.path());
  Trainer second(test.config, test.dataset, backends(), {.checkpoint = folder.path()});
  EXPECT_TRUE(second.run_epoch([] { return true; }));
  second.save(folder.path());
  Trainer third(test.config, test.dataset, cpu_backends(2), {.checkpoint = folder.path()});
  EXPECT_EQ(finish(third).size(), 1);
  expect_same_model(third.replica(0), unbroken.replica(0), 1e-4);
}

TEST_P(Training, PredictionsGiveTheValidationLoss) {
  for_each_case([](Case test) {
    test.config.epochs = 1;
    Trainer trainer(test.config, test.dataset, backends(), {});
    const double reported = finish(trainer).back().at("val_loss");
    const ScratchFolder folder;
    trainer.save(folder.path());

    const std::vector<float> outputs = predict_outputs(folder.path(), test.dataset, *backends()[0]);
    const Rows& rows = test.dataset.validation;
    const Index width = test.dataset.shape.outputs;
    ASSERT_EQ(outputs.size(), rows.count * width);
    double loss = 0;
    for (std::size_t i = 0; i < rows.numbers.size(); ++i)
      loss += std::pow(outputs[i] - rows.numbers[i], 2) / static_cast<double>(width);
    for (std::size_t row = 0; row < rows.classes.size(); ++row) {
      double total = 0;
      for (Index i = 0; i < width; ++i) total += std::exp(outputs[row * width + i]);
      loss += std::log(total) - outputs[row * width + rows.classes[row]];
    }
    EXPECT_NEAR(loss / static_cast<double>(rows.count), reported, 1e-5 * reported);
  });
}

TEST_P(Training, RunsOutOfMemoryInWords) {
  const Case test =
      make_case(Json::parse(R"({"input": [2], "model": [{"dense": 1e6}, {"dense": 1e6}, {"dense": 3}]})"));
  EXPECT_THAT([&] { Trainer(test.config, test.dataset, backends(), {}); },
              testing::ThrowsMessage<OutOfMemory>(testing::HasSubstr("memory")));
}

TEST(Trainer, TheSeedDecidesTheRun) {
  const Case test = make_case(case_list()["dropout"]);
  const auto run = [&](std::uint64_t seed) {
    Trainer trainer(test.config, test.dataset, cpu_backends(1), {.seed = seed});
    return finish(trainer);
  };
  EXPECT_EQ(run(1), run(1));
  EXPECT_NE(run(1), run(2));
}

TEST(Trainer, ACloneMayChangeItsOptimizerAndBatchSize) {
  Case test = make_case(case_list()["dense"]);
  const ScratchFolder folder;
  Trainer parent(test.config, test.dataset, cpu_backends(1), {});
  parent.run_epoch([] { return false; });
  parent.save(folder.path());

  test.config.optimizer.kind = OptimizerKind::adam;
  test.config.batch_size = 5;
  Trainer clone(test.config, test.dataset, cpu_backends(1), {.checkpoint = folder.path()});
  expect_same_model(clone.replica(0), parent.replica(0), 0);
  EXPECT_EQ(clone.progress().rows, 5);
  EXPECT_NEAR(finish(clone).front().at("train_loss"), std::log(3), 0.2);
}

TEST(Trainer, RefusesACheckpointThatIsDamagedOrOfAnotherModel) {
  Case test = make_case(case_list()["dense"]);
  const ScratchFolder folder;
  Trainer(test.config, test.dataset, cpu_backends(1), {}).save(folder.path());
  const auto refuses = [&](const std::string& words) {
    EXPECT_THAT([&] { Trainer(test.config, test.dataset, cpu_backends(1), {.checkpoint = folder.path()}); },
                testing::ThrowsMessage<UserError>(testing::HasSubstr(words)));
  };
  const fs::path weights = folder.path() / weights_file;
  fs::resize_file(weights, fs::file_size(weights) - 1);
  refuses("'3.bias' is cut short");
  test.config.model[0]["dense"] = 10;
  refuses("its '0.weight' is 9x7, not 10x7");
  test.config.model[0]["dense"] = {{"units", 9}, {"bias", false}};
  refuses("no place for its '0.bias'");
  write_file(weights, "not tensors at all");
  refuses("is not a safetensors file");
  write_file(folder.path() / "model.json", "{");
  refuses("model.json is damaged");
}

}  // namespace
}  // namespace sweep::engine
