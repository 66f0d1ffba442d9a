#include <fcntl.h>
#include <sys/stat.h>
#include <zlib.h>

#include <chrono>
#include <future>
#include <numeric>
#include <set>
#include <thread>

#include "support/random.h"
#include "tests/unit/engine_data/data_test.h"

// Files that NumPy writes are read in tests/e2e/test_engine_data.py.

namespace sweep::engine {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string idx_bytes(const std::vector<int>& shape, const std::vector<int>& values) {
  std::string bytes{0, 0, 8, static_cast<char>(shape.size())};
  for (const int size : shape) bytes += {0, 0, static_cast<char>(size >> 8), static_cast<char>(size)};
  bytes.append(values.begin(), values.end());
  return bytes;
}

class Arrays : public DataTest {
 protected:
  // Row r holds the pixels r and 2r, and the label r % 3.
  Json write_rows(int count) {
    std::vector<int> pixels, labels;
    for (int row = 0; row < count; ++row) {
      pixels.insert(pixels.end(), {row, 2 * row});
      labels.push_back(row % 3);
    }
    folder.write("x", idx_bytes({count, 1, 2}, pixels));
    folder.write("y", idx_bytes({count}, labels));
    return {{"x", "x"}, {"y", "y"}, {"validation", 0.25}};
  }

  std::vector<fs::path> decoded_files() const {
    std::vector<fs::path> paths;
    for (const fs::directory_entry& entry : fs::directory_iterator(folder.path() / "data")) {
      if (entry.path().extension() != ".lock") paths.push_back(entry);
    }
    return paths;
  }
};

TEST_F(Arrays, EverySplitKeepsEachRowOnceWithItsLabel) {
  Random random(1);
  for (int round = 0; round < 40; ++round) {
    const int count = 3 + static_cast<int>(random() % 100);
    Json config = write_rows(count);
    config.update({{"seed", round}, {"validation", static_cast<double>(1 + random() % 99) / 100}});
    const Dataset data = load_dataset(config, TargetKind::classes);
    ASSERT_GT(data.training.count, 0);
    ASSERT_GT(data.validation.count, 0);
    std::set<int> seen;
    for (const Rows& rows : {data.training, data.validation}) {
      const std::vector<float> pixels = inputs_of(data, rows);
      for (int row = 0; row < rows.count; ++row) {
        const int original = static_cast<int>(pixels[2 * row]);
        EXPECT_TRUE(seen.insert(original).second);
        EXPECT_EQ(pixels[2 * row + 1], 2 * original);
        EXPECT_EQ(rows.classes[row], original % 3);
      }
    }
    EXPECT_EQ(seen.size(), count);
  }
}

TEST_F(Arrays, TheSplitDependsOnlyOnItsSeed) {
  Json config = write_rows(100);
  const auto validation = [&] {
    const Dataset data = load_dataset(config, TargetKind::classes);
    return inputs_of(data, data.validation);
  };
  const std::vector<float> first = validation();
  EXPECT_EQ(first.size(), 50);
  EXPECT_EQ(validation(), first);
  config["seed"] = 1;
  EXPECT_NE(validation(), first);
}

TEST_F(Arrays, ScalingIsFittedOnTheTrainingRowsAlone) {
  folder.write("x", idx_bytes({2, 1, 1, 2}, {1, 10, 3, 10}));
  folder.write("y", idx_bytes({2}, {10, 30}));
  folder.write("vx", idx_bytes({1, 1, 1, 2}, {200, 200}));
  folder.write("vy", idx_bytes({1}, {120}));
  Json config{{"x", "x"}, {"y", "y"}, {"validation", {{"x", "vx"}, {"y", "vy"}}}};
  const Dataset data = load_dataset(config, TargetKind::numbers);
  EXPECT_EQ(data.shape.input_type, InputType::uint8);
  EXPECT_THAT(data.scaling.input_offset, ElementsAre(2, 10));
  EXPECT_THAT(data.scaling.input_factor, ElementsAre(1, 1));
  EXPECT_THAT(data.scaling.target_offset, ElementsAre(20));
  EXPECT_EQ(data.scaling.target_unit, 10);
  EXPECT_EQ(data.validation.numbers[0], 10);

  config["scale"] = false;
  const Dataset plain = load_dataset(config, TargetKind::numbers);
  EXPECT_THAT(plain.scaling.input_offset, ElementsAre(0, 0));
  EXPECT_EQ(plain.validation.numbers[0], 120);
}

TEST_F(Arrays, LabelsBecomeClassesInOrder) {
  const Json config = write_rows(4);
  const auto classes = [&](const std::vector<int>& labels) {
    folder.write("y", idx_bytes({4}, labels));
    return load_dataset(config, TargetKind::classes).preprocessing["classes"].get<std::vector<int>>();
  };
  EXPECT_THAT(classes({7, 3, 3, 9}), ElementsAre(3, 7, 9));
  EXPECT_THAT(classes({0, 1, 3, 3}), ElementsAre(0, 1, 2, 3));
  EXPECT_THAT(classes({0, 255, 0, 0}), ElementsAre(0, 255));
}

TEST_F(Arrays, GzipReadsTheSameAndDamageIsFound) {
  Json config = write_rows(100);
  const Dataset plain = load_dataset(config, TargetKind::classes);
  const std::string bytes = read_file(folder.path() / "x");
  gzFile out = gzopen((folder.path() / "x.gz").c_str(), "wb");
  gzfwrite(bytes.data(), 1, bytes.size(), out);
  gzclose(out);
  config["x"] = "x.gz";
  const Dataset packed = load_dataset(config, TargetKind::classes);
  EXPECT_EQ(inputs_of(packed, packed.training), inputs_of(plain, plain.training));

  std::string compressed = read_file(folder.path() / "x.gz");
  folder.write("x.gz", compressed.substr(0, compressed.size() / 2));
  EXPECT_THAT(refusal(config, TargetKind::classes), HasSubstr("/data/x: cannot read"));
  compressed[compressed.size() - 6] ^= 1;
  folder.write("x.gz", compressed);
  EXPECT_THAT(refusal(config, TargetKind::classes), HasSubstr("incorrect data check"));
}

TEST_F(Arrays, DescribingReadsNoInputs) {
  const Json config = write_rows(100);
  folder.write("x", idx_bytes({100, 28, 28}, {}));
  const DataShape shape = describe_dataset(config, TargetKind::classes);
  EXPECT_THAT(shape.input, ElementsAre(28, 28, 1));
  EXPECT_EQ(shape.outputs, 3);
  EXPECT_EQ(shape.validation_rows, 25);
  EXPECT_THAT(refusal(config, TargetKind::classes), HasSubstr("is cut short"));
}

TEST_F(Arrays, MistakesNameTheirField) {
  const auto refusal_with = [&](const Json& change) {
    Json config = write_rows(8);
    config.update(change);
    return refusal(config, TargetKind::classes);
  };
  folder.write("short", idx_bytes({2}, {0, 1}));
  folder.write("text", "a,b\n");
  EXPECT_THAT(refusal_with({{"valdation", 0.1}}), HasSubstr("did you mean 'validation'"));
  EXPECT_THAT(refusal_with({{"validation", 10}}), HasSubstr("/data/validation: data.validation is 10, but"));
  EXPECT_THAT(refusal_with({{"validation", {{"x", "x"}}}}), HasSubstr("/data/validation/y: "));
  EXPECT_THAT(refusal_with({{"x", "absent"}}), HasSubstr("/data/x: there is no file 'absent'"));
  EXPECT_THAT(refusal_with({{"x", "text"}}), HasSubstr("is not an IDX, .npy or .npz file"));
  EXPECT_THAT(refusal_with({{"y", "short"}}), HasSubstr("has 2 rows, but"));
  EXPECT_THAT(refusal_with({{"y", "x"}}), HasSubstr("not one-hot"));
  EXPECT_THAT(refusal_with({{"shape", {3}}}), HasSubstr("/data/shape: data.shape is [3], which is 3 values"));
}

TEST_F(Arrays, NoDamagedFileCrashes) {
  const Json config = write_rows(6);
  const std::string whole = read_file(folder.path() / "x");
  Random random(2);
  int refused = 0;
  for (int round = 0; round < 500; ++round) {
    std::string damaged = whole.substr(0, whole.size() - random() % 3);
    damaged[random() % damaged.size()] = static_cast<char>(random());
    folder.write("x", damaged);
    refused += refusal(config, TargetKind::classes) != "accepted" ? 1 : 0;
  }
  EXPECT_GT(refused, 300);
}

TEST_F(Arrays, TrialsOfASweepShareOneDecodedFile) {
  const Json config = write_rows(100);
  const Dataset in_memory = load_dataset(config, TargetKind::numbers);
  ::setenv("SWEEP_DIR", folder.path().c_str(), 1);
  std::vector<std::future<Dataset>> trials(4);
  for (auto& trial : trials) trial = std::async(std::launch::async, load_dataset, config, TargetKind::numbers);
  for (auto& trial : trials) {
    const Dataset mapped = trial.get();
    EXPECT_EQ(inputs_of(mapped, mapped.validation), inputs_of(in_memory, in_memory.validation));
    EXPECT_TRUE(std::ranges::equal(mapped.training.numbers, in_memory.training.numbers));
    EXPECT_EQ(mapped.preprocessing, in_memory.preprocessing);
  }
  ASSERT_EQ(decoded_files().size(), 1);
  const fs::file_time_type long_ago = fs::last_write_time(decoded_files()[0]) - std::chrono::hours(1);
  fs::last_write_time(decoded_files()[0], long_ago);
  load_dataset(config, TargetKind::numbers);
  EXPECT_EQ(fs::last_write_time(decoded_files()[0]), long_ago);
}

TEST_F(Arrays, AChangedFileOrOptionIsDecodedAgain) {
  Json config = write_rows(4);
  ::setenv("SWEEP_DIR", folder.path().c_str(), 1);
  const Dataset before = load_dataset(config, TargetKind::classes);
  const std::vector<float> pixels = inputs_of(before, before.training);

  // The same size and modification time, as `cp -p` can leave. File clocks tick every few milliseconds.
  const fs::file_time_type modified = fs::last_write_time(folder.path() / "y");
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  fs::last_write_time(folder.write("y", idx_bytes({4}, {0, 1, 0, 1})), modified);
  EXPECT_EQ(load_dataset(config, TargetKind::classes).shape.outputs, 2);
  EXPECT_EQ(decoded_files().size(), 1);
  EXPECT_EQ(inputs_of(before, before.training), pixels);

  config["validation"] = 0.5;
  EXPECT_EQ(load_dataset(config, TargetKind::classes).validation.count, 2);
}

}  // namespace
}  // namespace sweep::engine
