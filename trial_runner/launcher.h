#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "support/events.h"
#include "trial_runner/output.h"
#include "trial_runner/preload_command.h"
#include "trial_runner/processes.h"

namespace sweep {

// Starts a keeper's trials and collects their processes. It is all that knows whether a trial is a child of the keeper,
// or a fork of the preloaded interpreter, whose program is in preload/.
//
// From a launch until its answer, that interpreter counts as the trial's own process: it is doing the trial's imports,
// and may yet become the trial. At all other times it is a Bystander.
class Launcher {
 public:
  struct Exit {
    pid_t pid = 0;
    int status = 0;  // as from wait(2)
    std::int64_t peak_rss = 0;
    bool is_trial = false;  // the attempt's first process
  };

  // `on_news` is to call `next_exit`, as on SIGCHLD.
  Launcher(EventLoop& loop, const order::Configure& settings, const TrialOutput& output,
           std::function<void(const event::Started&)> on_started, std::function<void()> on_news);

  // In the folder that the launch's PWD names. Throws if it cannot.
  pid_t start(const order::Launch& launch);
  // A process of the attempt that has exited. Never waits.
  std::optional<Exit> next_exit();
  // Whether any process of the attempt was left when `next_exit` last returned nothing.
  bool has_processes() const;
  bool has_interpreter() const { return interpreter_.has_value(); }

 private:
  struct Interpreter {
    pid_t pid;  // with an initialiser, clang takes the struct for one that cannot be constructed
    PythonCommand command;
    std::optional<ReadWatch> link;
    std::string received;
    std::optional<Bystander> bystander;
  };

  pid_t start_fresh(const order::Launch& launch, const std::string& reason);
  void start_interpreter(const PythonCommand& command);
  void dismiss_interpreter();
  void receive();
  void act_on(const Json& message);
  void announce(const Json& how);

  EventLoop& loop_;
  const order::Configure& settings_;
  const TrialOutput& output_;
  std::function<void(const event::Started&)> on_started_;
  std::function<void()> on_news_;

  std::optional<Interpreter> interpreter_;
  std::optional<PythonCommand> last_misfit_;  // the last launch, if the interpreter could not serve it
  std::string why_fresh_;                     // once it is settled
  std::string why_not_to_fork_;
  Json announced_;
  pid_t trial_ = 0;
  std::optional<Exit> relayed_exit_;
  bool has_children_ = false;
};

}  // namespace sweep
