#include <gmock/gmock.h>

#include <cmath>
#include <limits>

#include "support/error.h"
#include "support/random.h"
#include "tests/unit/printed_metrics/read_output.h"

namespace sweep {
namespace {

using testing::DoubleEq;
using testing::ElementsAre;
using testing::IsEmpty;
using testing::IsNan;
using testing::Pair;

TEST(PrintedLines, ReadsTheFormsThatProgramsPrint) {
  for (const char* line : {
           "val_loss=0.31",
           "val_loss: 3.1e-1",
           "val_loss = .31",
           "val_loss:+0.31",
           "val_loss => 0.31",
           "val_loss 0.31",
           "val_loss\t31e-2",
           "val_loss tensor(0.3100)",
           "VAL_LOSS: 0.31.",
           "Final val_loss: 0.31 (took 3.5s)",
           "Epoch 3/10 - 2s - loss: 0.5 - val_loss: 0.31 - lr: 1e-3",
           "| epoch 3 | val_loss 0.31 | ppl 1.36 |",
           "2025-01-02 03:04:05,678 - __main__ - INFO - val_loss=0.31",
           "INFO:root:val_loss=0.31",
           "[12:30:45,123] [rank0]: val_loss: 0.31",
           "I0102 03:04:05.678 140 train.py:42] val_loss=0.31",
           "\x1b[1;32mval_loss\x1b[0m=\x1b[36m0.31\x1b[0m",
           "✅val_loss=0.31±0.02",
           ".......val_loss=0.31",
           "validation val_loss=0.31",
           "mode=min val_loss=0.31",
           "best=0.2 val_loss=0.31 best_val_loss=0.2",
           "val_loss: 0.31 (best val_loss: 0.2)",
           "val_loss=0.31,val_acc=0.9",
           "val_loss: 0.31 -> saving",
           "params={'lr': 0.1} val_loss=0.31",
           "params: 1.2M val_loss: 0.31",
           "params: lr=0.1, val_loss=0.31",
           "max epochs reached val_loss=0.31",
           R"({"val_loss":0.31})",
           R"({"step": 3, "metrics": {"val_loss": 0.31}, "best": {"val_loss": 0.2}})",
           R"({"message": "val_loss=0.31"})",
           R"({"message": "{\"val_loss\": 0.31}"})",
           R"(  "val_loss": 0.31,)",
           "{'val_loss': '0.31', 'epoch': '1'}",
           "{'val_loss': np.float32(0.31)}",
           "{'val_loss': [0.31]}",
           "val_loss=tensor(0.3100, device='cuda:0', grad_fn=<MeanBackward0>)",
           "val_loss=tensor([0.3100])",
           "val_loss: Array(0.31, dtype=float32)",
           "val_loss: tf.Tensor(0.31, shape=(), dtype=float32)",
           "{'val_loss': <tf.Tensor: shape=(), dtype=float32, numpy=0.31>}",
           "Result(epoch=3, val_loss=0.31)",
           "│         val_loss          │    0.31     │",
           "|    val_loss | 0.31 |",
           "        val_loss            0.31",
       }) {
    for (const char* end : {"", "\n", "\r\n", "\r"}) {
      EXPECT_THAT(steps_in(std::string(line) + end, "val_loss"), ElementsAre(0.31)) << line;
    }
  }
}

TEST(PrintedLines, NeverTakesAnotherValue) {
  for (const char* line : {
           "best_val_loss=0.31",
           "val_loss_ema=0.31",
           "val_loss2: 0.31",
           "ema/val_loss=0.31",
           "ema.val_loss=0.31",
           "ema-val_loss=0.31",
           "Δval_loss=0.31",
           "val/loss=0.31",
           "Val loss: 0.31",
           "Best val_loss: 0.31",
           "Best: val_loss=0.31",
           "New best model saved with val_loss=0.31",
           "min val_loss 0.31",
           "val_loss (ema): 0.31",
           "Epoch 2: val_loss improved from 0.5 to 0.31, saving model to m.keras",
           "Epoch 2: val_loss did not improve from 0.31",
           "Epoch 1, global step 4: 'val_loss' reached 0.31 (best 0.31)",
           "val_loss: 0.5 -> 0.31",
           "val_loss 3 epochs without a gain",
           "saved to epoch=3-val_loss=0.31.ckpt",
           "saved to models/val_loss=0.31.ckpt",
           "python train.py --val_loss=0.31 --val_loss 0.31",
           "saved val_loss=0.31.ckpt",
           "+ echo val_loss=0.31",
           "Namespace(lr=0.1, sizes=(1, 2), val_loss=0.31)",
           "TrainConfig(val_loss=0.31)",
           "config: {'lr': 0.1, 'val_loss': 0.31}",
           "Arguments: lr=0.1, val_loss=0.31",
           R"({"best": {"val_loss": 0.31}})",
           R"({"best val_loss": 0.31})",
           "{'val_loss': [0.5, 0.31]}",
           "val_loss=tensor([0.5, 0.31])",
           "val_loss=Huber(0.31)",
           "val_loss == 0.31 or val_loss <= 0.31 or val_loss != 0.31",
           "val_loss: 0.31s",
           "val_loss: 1.2.3",
           "val_loss: 12:30",
           "val_loss: 2025-01-02",
           "val_loss: 3/10",
           "val_loss: 0,31",
           "val_loss: info",
           "val_loss: None",
           "val_loss:\n0.31",
           "val_loss:  31%|███       | 31/100 [00:01<00:02, 30.00it/s]",
       }) {
    EXPECT_THAT(steps_in(line, "val_loss"), IsEmpty()) << line;
  }
}

TEST(PrintedLines, ASplitMakesAnotherName) {
  EXPECT_THAT(reports_in("Train loss: 0.5, Val loss: 0.4, val/loss=0.3", {"loss"}),
              ElementsAre(ElementsAre(Pair("Train loss", 0.5), Pair("Val loss", 0.4), Pair("val/loss", 0.3))));
  EXPECT_THAT(steps_in("step 5: train loss 4.2, val loss 4.3", "val loss"), ElementsAre(4.3));
  EXPECT_THAT(steps_in("step 5: train loss 4.2, val loss 4.3", "loss"), IsEmpty());
  EXPECT_THAT(steps_in("Train Loss: 0.5\nVal   Loss: 0.4\ntest set loss=0.3\neval done loss=0.2", "loss"),
              ElementsAre(0.2));
  EXPECT_THAT(steps_in("Train Loss: 0.5\nVal   Loss: 0.4", "val loss"), ElementsAre(0.4));
  EXPECT_THAT(steps_in("Test set: Average loss: 0.04", "loss"), ElementsAre(0.04));
  const char* nested = R"({"log": {"train": {"loss": 0.5}, "val": {"loss": 0.3}}})";
  EXPECT_THAT(steps_in(nested, "val.loss"), ElementsAre(0.3));
  EXPECT_THAT(steps_in(nested, "train/loss"), ElementsAre(0.5));
  EXPECT_THAT(steps_in(nested, "loss"), IsEmpty());
}

TEST(PrintedLines, ReadsUnusualNames) {
  for (const std::string name :
       {"val/acc", "val.acc", "top-1", "mAP@0.5", "Test accuracy", "Acc (%)", "f1[0]", "损失"}) {
    EXPECT_THAT(steps_in("epoch 1, " + name + ": 0.9, x: 1", name), ElementsAre(0.9)) << name;
    EXPECT_THAT(steps_in("{'" + name + "': 0.9}", name), ElementsAre(0.9)) << name;
  }
  EXPECT_THAT(steps_in("[9]\ttrain-rmse:0.2\tvalidation_0-rmse:0.3", "validation_0-rmse"), ElementsAre(0.3));
  const char* lightgbm = "[9]\tvalid_1's l2: 0.3\ttraining's l2: 0.2";
  EXPECT_THAT(steps_in(lightgbm, "valid_1's l2"), ElementsAre(0.3));
  EXPECT_THAT(steps_in(lightgbm, "training's l2"), ElementsAre(0.2));
  EXPECT_THAT(steps_in(lightgbm, "l2"), ElementsAre(0.3));
  EXPECT_THAT(steps_in("map=1 mAP=2 MAP=3", "mAP"), ElementsAre(2));
}

TEST(PrintedLines, ReadsUnusualNumbers) {
  constexpr double infinity = std::numeric_limits<double>::infinity();
  EXPECT_THAT(steps_in("x=nan\nx: NaN\nx=-nan\nx nan\nx=tensor(nan)\n", "x"),
              testing::AllOf(testing::SizeIs(5), testing::Each(IsNan())));
  EXPECT_THAT(steps_in("x=inf\n{\"x\": -Infinity}\nx=1e999\n", "x"), ElementsAre(infinity, -infinity, infinity));
  EXPECT_THAT(steps_in("x: 91.5%\nx=-2\nx:7\nx: 1,234.5\nx=5.\nx −0\nx=−1.5\nx=1e-999", "x"),
              ElementsAre(91.5, -2, 7, 1234.5, 5, -1.5, 0));
  EXPECT_THAT(steps_in("Accuracy: 9812/10000 (98%)", "accuracy"), ElementsAre(DoubleEq(98.12)));
}

TEST(PrintedLines, ALineIsOneReportWithItsOtherNames) {
  EXPECT_THAT(
      reports_in("on cuda:0 at 12:30:45\nepoch=1 Loss=0.5 acc: 90%\nlr=0.1\n", {"loss", "acc"}),
      ElementsAre(ElementsAre(Pair("epoch", 1), Pair("loss", 0.5), Pair("acc", 90)), ElementsAre(Pair("lr", 0.1))));
  EXPECT_THAT(reports_in("lr=0.1", {}), ElementsAre(ElementsAre(Pair("lr", 0.1))));
  EXPECT_THAT(steps_in("loss=1\nloss=1\n", "loss"), ElementsAre(1, 1));
}

TEST(PrintedLines, SkipsSourceCodeInTracebacksAndWarnings) {
  EXPECT_THAT(steps_in(R"(loss=1
train.py:3: UserWarning: slow, loss=7
  loss = 0.5 * x
  loss=2
Traceback (most recent call last):
  File "train.py", line 9, in <module>
    run(loss=0.0)
ValueError: bad loss: 0.0
loss=3
[rank0]: Traceback (most recent call last):
[rank0]:   File "train.py", line 9, in <module>
[rank0]:     loss = 0.0
)",
                       "loss"),
              ElementsAre(1, 2, 3));
}

TEST(PrintedLines, APatternReplacesTheUsualFormsOfTheFirstName) {
  EXPECT_THAT(reports_in("score=9 lr=2\nthe \x1b[1mscore\x1b[0m was 0.5 today\nscore was low\n", {"score"},
                         R"(score was (\S+))"),
              ElementsAre(ElementsAre(Pair("lr", 2)), ElementsAre(Pair("score", 0.5))));
  EXPECT_THROW(PrintedMetrics({"score"}, "("), UserError);
}

TEST(PrintedLines, ReadsBothEndsOfAnEndlessLine) {
  std::string filler;
  while (filler.size() < 1'000'000) filler += "best_loss=0.123456 ";
  for (const std::size_t piece : {1000, 1 << 16, 1 << 24}) {
    EXPECT_THAT(steps_in(fmt::format("loss=1 {0}\n{0}loss=2\n{0}", filler), "loss", "", piece), ElementsAre(1, 2));
  }
}

TEST(PrintedLines, KeepsABoundedNumberOfOtherNames) {
  std::string output;
  for (int i = 0; i < 1000; ++i) output += fmt::format("image_{}=0.5\n", i);
  const auto reports = reports_in(output + "image_0=1 loss=2\n", {"loss"});
  EXPECT_LT(reports.size(), 300);
  EXPECT_THAT(reports.back(), ElementsAre(Pair("image_0", 1), Pair("loss", 2)));
}

TEST(PrintedLines, AnyOutputReadsTheSameHoweverItIsCut) {
  const std::vector<std::string> pieces{"loss",
                                        "loss=",
                                        "best ",
                                        "best: ",
                                        "train's ",
                                        "Epoch ",
                                        "0.5",
                                        "1",
                                        "3/3",
                                        ",000",
                                        "%",
                                        "|",
                                        "│",
                                        " ",
                                        ": ",
                                        "{",
                                        "}",
                                        "'",
                                        "\"",
                                        "(",
                                        ")",
                                        "[",
                                        "]",
                                        "tensor(",
                                        "\n",
                                        "\r",
                                        "\b",
                                        "\x1b[A",
                                        "\x1b[",
                                        "\xe2",
                                        std::string(1, '\0'),
                                        "/",
                                        "-",
                                        ".",
                                        " [00:01<00:02, 3it/s",
                                        "args"};
  Random random(1);
  for (int round = 0; round < 2000; ++round) {
    std::string output;
    for (int i = 0; i < 40; ++i) output += pieces[random() % pieces.size()];
    ASSERT_EQ(reports_in(output, {"loss"}), reports_in(output, {"loss"}, "", 1 + random() % 7))
        << testing::PrintToString(output);
  }
}

}  // namespace
}  // namespace sweep
