#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "support/files.h"

namespace sweep {

// The cores that this process may use, by its affinity and its control group's quota.
int usable_cores();

struct ControlGroup {
  fs::path folder;
  bool is_version_2 = false;
};

// The groups in `membership` (as in /proc/self/cgroup) that have this controller, and their parents.
std::vector<ControlGroup> control_groups(const fs::path& mount, const fs::path& membership,
                                         const std::string& controller);

// The tightest quota, in cores, on those groups.
std::optional<double> cgroup_quota(const fs::path& mount, const fs::path& membership);

// OMP_NUM_THREADS and its kin, apart from what the user set in `spec_env` or in this process's environment.
std::map<std::string, std::string> thread_environment(int threads, const std::map<std::string, std::string>& spec_env);

}  // namespace sweep
