#pragma once

#include <map>
#include <optional>

#include "support/ids.h"

namespace sweep {

// Keeps the ranks of a distributed trial in step. Rank 0 leads: the scheduler hears of its reports alone. Each other
// rank follows: at the end of a step it gets the answer that the lead got there. docs/protocol.md has the rules.
class Ranks {
 public:
  enum class Answer { wait, go_on, save, stop };
  // What a checkpoint lacks, once the lead has written its part. Each kind outweighs those before it.
  enum class Lack {
    nothing,
    unheard_rank,  // which has never ended a step, and perhaps never will
    late_rank,     // which has ended earlier steps
    shard,         // which is sure to come
    lost_shard,
  };

  explicit Ranks(Step steps_done) : first_step_(steps_done), decided_step_(steps_done) {}

  void note_count(int count);
  // Each of exactly so many ranks will end every step.
  void promise(int count);
  bool is_promised() const { return is_promised_; }

  // Inside a step there is no telling where the other ranks are.
  bool may_save_inside_step() const;
  void lead_was_answered(Step step, bool is_stop);

  Step steps_of(int rank) const;
  // Throws UserError if the rank brings a shard for a checkpoint that is closed.
  void end_step(int rank, bool can_save);
  Answer answer_at_end_of_step(int rank, bool can_lead_come);
  bool is_stopped(int rank) const;
  void leave(int rank);

  void open_checkpoint(Step step) { checkpoint_step_ = step; }
  void end_shard(int rank, bool is_whole);
  Lack lack() const;
  // Gives up on the ranks that are still missing. Returns whether the checkpoint is whole.
  bool close_checkpoint();
  void drop_checkpoint() { checkpoint_step_.reset(); }

 private:
  struct Follower {
    enum class Shard { none, offered, being_written, written, lost };
    Step steps = 0;
    Shard shard = Shard::none;  // of its latest step
    bool has_left = false;
  };

  Lack lack_of(const Follower& follower) const;

  Step first_step_;
  Step decided_step_;  // the last one at which the lead was told to go on or to stop
  std::optional<Step> checkpoint_step_;
  std::optional<Step> closed_step_;
  std::map<int, Follower> followers_;  // those that have ended a step
  int count_ = 1;
  bool is_promised_ = false;
  bool are_unheard_given_up_ = false;
  bool is_stopped_ = false;
};

}  // namespace sweep
