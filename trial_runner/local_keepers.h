#pragma once

#include <sys/types.h>

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "support/events.h"
#include "trial_runner/messages.h"

namespace sweep {

// The scheduler's keepers on this machine, one for each slot, started when first needed. Every Launch is followed by
// exactly one Ended, even if the keeper is killed: its orphans then come to this process, which ends them first.
class LocalKeepers {
 public:
  LocalKeepers(EventLoop& loop, order::Configure settings, std::function<void(int slot, Event event)> on_event);
  LocalKeepers(const LocalKeepers&) = delete;
  LocalKeepers& operator=(const LocalKeepers&) = delete;
  // Returns when every keeper, and so every trial, is gone.
  ~LocalKeepers();

  void send(int slot, const Order& order);

 private:
  struct Keeper {
    pid_t pid = 0;
    std::optional<ReadWatch> link;
    std::string events;
    std::optional<std::chrono::steady_clock::time_point> launched;  // set while it has an attempt
  };

  void start(int slot, Keeper& keeper);
  void receive(int slot);
  void end_lost_attempts();
  bool kill_strays();

  EventLoop& loop_;
  order::Configure settings_;
  std::function<void(int, Event)> on_event_;
  std::map<int, Keeper> keepers_;
  std::set<pid_t> inherited_children_;  // not ours: a shell that ran `exec sweep` started them
  Alarm clearing_;
};

}  // namespace sweep
