#include "trial_runner/ranks.h"

#include <algorithm>

#include "support/error.h"

namespace sweep {

void Ranks::note_count(int count) {
  if (!is_promised_) count_ = std::max(count_, count);
}

void Ranks::promise(int count) {
  count_ = count;
  is_promised_ = true;
}

bool Ranks::may_save_inside_step() const { return count_ == 1 || (are_unheard_given_up_ && followers_.empty()); }

void Ranks::lead_was_answered(Step step, bool is_stop) {
  decided_step_ = step;
  is_stopped_ = is_stopped_ || is_stop;
}

Step Ranks::steps_of(int rank) const { return followers_.contains(rank) ? followers_.at(rank).steps : first_step_; }

void Ranks::end_step(int rank, bool can_save) {
  const Step step = steps_of(rank) + 1;
  if (can_save && step == closed_step_) {
    throw UserError(
        "rank {} offered to save step {} after that checkpoint was closed without it; call trial.join(rank, ranks) "
        "on every rank, so that each is waited for",
        rank, step);
  }
  followers_[rank] = {.steps = step, .shard = can_save ? Follower::Shard::offered : Follower::Shard::none};
}

Ranks::Answer Ranks::answer_at_end_of_step(int rank, bool can_lead_come) {
  Follower& follower = followers_.at(rank);
  if (follower.steps == checkpoint_step_ && follower.shard == Follower::Shard::offered) {
    follower.shard = Follower::Shard::being_written;
    return Answer::save;
  }
  if (is_stopped(rank)) return Answer::stop;
  if (follower.steps > decided_step_ && can_lead_come) return Answer::wait;
  if (follower.shard == Follower::Shard::offered) follower.shard = Follower::Shard::lost;
  return Answer::go_on;
}

bool Ranks::is_stopped(int rank) const {
  const bool ends_steps = is_promised_ || followers_.contains(rank);
  return is_stopped_ && (!ends_steps || steps_of(rank) >= decided_step_);
}

void Ranks::leave(int rank) { followers_.at(rank).has_left = true; }

void Ranks::end_shard(int rank, bool is_whole) {
  followers_.at(rank).shard = is_whole ? Follower::Shard::written : Follower::Shard::lost;
}

Ranks::Lack Ranks::lack_of(const Follower& follower) const {
  using Shard = Follower::Shard;
  const bool is_needed = follower.shard != Shard::none;
  if (follower.steps > *checkpoint_step_) return is_needed ? Lack::lost_shard : Lack::nothing;
  if (follower.steps < *checkpoint_step_) {
    if (follower.has_left) return is_needed || is_promised_ ? Lack::lost_shard : Lack::nothing;
    return is_promised_ ? Lack::shard : Lack::late_rank;
  }
  if (!is_needed || follower.shard == Shard::written) return Lack::nothing;
  return follower.has_left || follower.shard == Shard::lost ? Lack::lost_shard : Lack::shard;
}

Ranks::Lack Ranks::lack() const {
  Lack worst = Lack::nothing;
  if (!checkpoint_step_) return worst;
  if (std::ssize(followers_) + 1 < count_ && !are_unheard_given_up_) {
    worst = is_promised_ ? Lack::shard : Lack::unheard_rank;
  }
  for (const auto& [rank, follower] : followers_) worst = std::max(worst, lack_of(follower));
  return worst;
}

bool Ranks::close_checkpoint() {
  if (!checkpoint_step_) return true;
  // Ranks that report do so together, so if one has brought a shard the unheard ones owe theirs.
  const bool has_unheard = std::ssize(followers_) + 1 < count_;
  const bool is_whole = lack() < Lack::shard && std::ranges::none_of(
                                                    followers_,
                                                    [&](const auto& entry) {
                                                      const Follower& follower = entry.second;
                                                      return follower.shard != Follower::Shard::none &&
                                                             (has_unheard || follower.steps < *checkpoint_step_);
                                                    });
  if (is_whole) {
    closed_step_ = checkpoint_step_;
    are_unheard_given_up_ = has_unheard;
  }
  checkpoint_step_.reset();
  return is_whole;
}

}  // namespace sweep
