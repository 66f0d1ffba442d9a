#include "trial_runner/cores.h"

#include <gmock/gmock.h>
#include <sched.h>

#include <thread>

#include "tests/unit/scratch_folder.h"

namespace sweep {
namespace {

TEST(Cores, FollowTheAffinity) {
  std::jthread([] {
    cpu_set_t one{};
    CPU_SET(::sched_getcpu(), &one);
    ASSERT_EQ(::sched_setaffinity(0, sizeof one, &one), 0);
    EXPECT_EQ(usable_cores(), 1);
  }).join();
}

TEST(Cores, QuotaIsTheTightestOfAGroupAndItsParents) {
  const ScratchFolder mount;
  const fs::path membership = mount.write("membership", "0::/a/b/c\n");
  mount.write("a/b/c/cpu.max", "max 100000\n");
  EXPECT_EQ(cgroup_quota(mount.path(), membership), std::nullopt);
  mount.write("a/b/cpu.max", "400000 100000\n");
  mount.write("a/cpu.max", "150000 100000\n");
  EXPECT_EQ(cgroup_quota(mount.path(), membership), 1.5);
}

TEST(Cores, QuotaIsFoundInAVersion1Container) {
  const ScratchFolder mount;
  mount.write("cpu/cpu.cfs_quota_us", "200000\n");
  mount.write("cpu/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cgroup_quota(mount.path(), mount.write("membership", "5:cpuset:/\n")), std::nullopt);
  EXPECT_EQ(cgroup_quota(mount.path(), mount.write("membership", "4:cpu,cpuacct:/docker/abc\n")), 2);
}

TEST(Cores, ThreadCountsLeaveTheUsersOwnAlone) {
  for (const char* name : {"OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"}) ::unsetenv(name);
  const auto environment = thread_environment(3, {{"MKL_NUM_THREADS", "1"}});
  EXPECT_EQ(environment.at("OMP_NUM_THREADS"), "3");
  EXPECT_EQ(environment.at("OPENBLAS_NUM_THREADS"), "3");
  EXPECT_FALSE(environment.contains("MKL_NUM_THREADS"));
  EXPECT_THAT(thread_environment(3, {{"OMP_NUM_THREADS", "8"}}), testing::IsEmpty());
  ::setenv("OMP_NUM_THREADS", "8", 1);
  EXPECT_THAT(thread_environment(3, {}), testing::IsEmpty());
}

}  // namespace
}  // namespace sweep
