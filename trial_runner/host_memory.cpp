#include "trial_runner/host_memory.h"

#include <algorithm>
#include <fstream>
#include <limits>

#include "trial_runner/cores.h"

namespace sweep {
namespace {

// The number after `name`, in a file with a name at the start of each line.
std::optional<std::int64_t> read_statistic(const fs::path& file, std::string_view name) {
  std::ifstream lines(file);
  std::int64_t value = 0;
  for (std::string word; lines >> word >> value; lines.ignore(std::numeric_limits<std::streamsize>::max(), '\n')) {
    if (word == name) return value;
  }
  return std::nullopt;
}

}  // namespace

std::optional<HostMemory> read_host_memory() {
  const auto total = read_statistic("/proc/meminfo", "MemTotal:");
  const auto available = read_statistic("/proc/meminfo", "MemAvailable:");
  if (!total || !available) return std::nullopt;
  HostMemory memory{*total * 1024, *available * 1024};
  for (const auto& [group, is_version_2] : control_groups("/sys/fs/cgroup", "/proc/self/cgroup", "memory")) {
    std::int64_t limit = 0;
    std::int64_t used = 0;
    std::ifstream(group / (is_version_2 ? "memory.max" : "memory.limit_in_bytes")) >> limit;
    if (limit <= 0 || limit >= *total * 1024) continue;
    std::ifstream(group / (is_version_2 ? "memory.current" : "memory.usage_in_bytes")) >> used;
    // Cached files give way to processes.
    for (const std::string cache : {"inactive_file", "active_file"}) {
      used -= read_statistic(group / "memory.stat", is_version_2 ? cache : "total_" + cache).value_or(0);
    }
    memory = {std::min(memory.total, limit), std::min(memory.available, limit - used)};
  }
  return memory;
}

void MemoryKills::refresh() {
  const auto now = std::chrono::steady_clock::now();
  if (now - read_at_ < std::chrono::seconds(1)) return;
  read_at_ = now;
  count_ = read_statistic("/proc/vmstat", "oom_kill").value_or(0);
}

bool MemoryKills::has_risen() const { return read_statistic("/proc/vmstat", "oom_kill").value_or(0) > count_; }

}  // namespace sweep
