#pragma once

#include <string>

#include "scheduler/run_loop.h"
#include "scheduler/setup.h"

namespace sweep {

// A line for each trial that ends, with the progress: on a terminal in a last line that is redrawn.
class RunDisplay : public Display {
 public:
  explicit RunDisplay(const Spec& spec);
  RunDisplay(const RunDisplay&) = delete;
  RunDisplay& operator=(const RunDisplay&) = delete;
  ~RunDisplay() override;

  void notice(const std::string& text) override;
  void trial_finished(const TrialRecord& trial, const Overview& overview) override;
  void refresh(const Overview& overview) override;

 private:
  void erase_progress();

  std::string metric_;
  bool is_terminal_;
  std::string drawn_;
};

}  // namespace sweep
