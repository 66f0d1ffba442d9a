#pragma once

#include <functional>
#include <map>
#include <memory>

#include "support/events.h"
#include "trial_runner/messages.h"
#include "trial_runner/metric_log.h"

namespace sweep {

// Follows the files that `metrics_from` names, through one attempt. It polls, since the files may be on a network disk.
class LoggedMetrics {
 public:
  // Moves the files of earlier attempts out of the way, since the program starts from its first step.
  LoggedMetrics(EventLoop& loop, const order::Configure& settings, const order::Launch& launch,
                std::function<void(LoggedReport)> on_report);

  // Call when the program has exited.
  void finish() { read(true); }

 private:
  void poll_soon();
  void read(bool is_last);

  const order::Configure& settings_;
  fs::path trial_dir_;
  std::function<void(LoggedReport)> on_report_;
  std::map<fs::path, std::unique_ptr<MetricLog>> logs_;
  Alarm next_poll_;
};

}  // namespace sweep
