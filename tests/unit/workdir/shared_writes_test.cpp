#include "scheduler/shared_writes.h"

#include <gmock/gmock.h>
#include <poll.h>

#include "tests/unit/scratch_folder.h"

namespace sweep {
namespace {

TEST(SharedWrites, NoticesAModelFileThatIsWrittenOrMovedIn) {
  const ScratchFolder project;
  project.write("out/deep/old.pt", "");
  SharedWrites writes(project.path(), project.path() / "sweep-runs/a");
  EXPECT_EQ(writes.model_file_written(), std::nullopt);

  project.write("out/deep/old.pt", "again");
  pollfd ready{writes.fd(), POLLIN, 0};
  EXPECT_EQ(::poll(&ready, 1, 0), 1);
  EXPECT_EQ(writes.model_file_written(), "out/deep/old.pt");
  EXPECT_EQ(::poll(&ready, 1, 0), 0);

  fs::rename(project.write("unfinished", ""), project.path() / "best.pth.tar");
  EXPECT_EQ(writes.model_file_written(), "best.pth.tar");
}

TEST(SharedWrites, FollowsNewFolders) {
  const ScratchFolder project;
  SharedWrites writes(project.path(), project.path() / "sweep-runs/a");
  project.write("logs/version_0/checkpoints/1.ckpt", "");
  EXPECT_EQ(writes.model_file_written(), "logs/version_0/checkpoints/1.ckpt");
  project.write("logs/version_0/checkpoints/2.ckpt", "");
  EXPECT_EQ(writes.model_file_written(), "logs/version_0/checkpoints/2.ckpt");
}

TEST(SharedWrites, IgnoresOtherFilesAndFolders) {
  const ScratchFolder project;
  for (const char* name : {"env/pyvenv.cfg", "pretrained.pt", "other/trials/1/x"}) project.write(name, "");
  SharedWrites writes(project.path(), project.path() / "mine");
  read_file(project.path() / "pretrained.pt");
  for (const char* name : {"results.json", "vocabulary.pkl", "env/a.pth", ".cache/a.pt", "data/training.pt",
                           "mine/trials/1/a.pt", "sweep-runs/b/a.pt", "other/sweep.db", "other/trials/1/a.pt"}) {
    project.write(name, "");
    EXPECT_EQ(writes.model_file_written(), std::nullopt) << name;
  }
}

}  // namespace
}  // namespace sweep
