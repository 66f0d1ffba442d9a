#include "trial_runner/local_keepers.h"

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <thread>

#include "support/error.h"
#include "support/sockets.h"
#include "trial_runner/keeper_process.h"
#include "trial_runner/processes.h"

namespace sweep {
namespace {

constexpr Seconds kClearingInterval(0.01);

bool has_children() {
  siginfo_t unused{};
  return ::waitid(P_ALL, 0, &unused, WEXITED | WNOHANG | WNOWAIT) == 0;
}

}  // namespace

LocalKeepers::LocalKeepers(EventLoop& loop, order::Configure settings, std::function<void(int, Event)> on_event)
    : loop_(loop), settings_(std::move(settings)), on_event_(std::move(on_event)), clearing_(loop) {
  become_subreaper();
  if (has_children()) {
    for (const ProcessInfo& process : descendants()) inherited_children_.insert(process.pid);
  }
}

LocalKeepers::~LocalKeepers() {
  for (auto& [slot, keeper] : keepers_) keeper.link.reset();
  for (const auto& [slot, keeper] : keepers_) {
    if (keeper.pid != 0) ::waitpid(keeper.pid, nullptr, 0);
  }
  keepers_.clear();
  while (has_children() && kill_strays()) std::this_thread::sleep_for(kClearingInterval);
}

void LocalKeepers::send(int slot, const Order& order) {
  Keeper& keeper = keepers_[slot];
  std::string frames;
  if (std::holds_alternative<order::Launch>(order)) {
    keeper.launched = std::chrono::steady_clock::now();
    if (!keeper.link) {
      start(slot, keeper);
      encode(Order(settings_), frames);
    }
  }
  encode(order, frames);
  if (keeper.link) send_all(keeper.link->fd(), frames);  // a dead keeper shows when its link is read
}

void LocalKeepers::start(int slot, Keeper& keeper) {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw_errno("cannot start a keeper");
  keeper.link.emplace(loop_, Descriptor(ends[0]), [this, slot] { receive(slot); });
  keeper.pid = start_keeper_process(Descriptor(ends[1]));
  keeper.events.clear();
}

void LocalKeepers::receive(int slot) {
  Keeper& keeper = keepers_.at(slot);
  if (!receive_some(keeper.link->fd(), keeper.events)) {
    keeper.link.reset();
    keeper.pid = 0;
    return end_lost_attempts();
  }
  std::string_view rest = keeper.events;
  while (auto event = take_event(rest)) {
    if (std::holds_alternative<event::Ended>(*event)) keeper.launched.reset();
    on_event_(slot, std::move(*event));
  }
  keeper.events.erase(0, keeper.events.size() - rest.size());
}

void LocalKeepers::end_lost_attempts() {
  if (kill_strays()) return clearing_.set(kClearingInterval, [this] { end_lost_attempts(); });
  for (auto& [slot, keeper] : keepers_) {
    if (keeper.link || !keeper.launched) continue;
    const Seconds ran = std::chrono::steady_clock::now() - *std::exchange(keeper.launched, std::nullopt);
    on_event_(slot, event::Ended{.cause = event::Ended::Cause::keeper_lost, .seconds = ran.count()});
  }
}

// Returns whether there were any.
bool LocalKeepers::kill_strays() {
  std::set<pid_t> spared = inherited_children_;
  for (const auto& [slot, keeper] : keepers_) spared.insert(keeper.pid);
  const std::vector<ProcessInfo> strays = descendants(spared);
  for (const ProcessInfo& stray : strays) {
    ::kill(stray.pid, SIGKILL);
    ::waitpid(stray.pid, nullptr, WNOHANG);
  }
  return !strays.empty();
}

}  // namespace sweep
