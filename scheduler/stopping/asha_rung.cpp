#include "scheduler/stopping/asha_rung.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "support/random.h"

namespace sweep {
namespace {

std::uint64_t lot_of(TrialId id) { return derive_seed(0, id); }

bool has_diverged(const Rung::Losses& losses) {
  return std::ranges::any_of(losses, [](double loss) { return std::isinf(loss); });
}

}  // namespace

Rung::Place Rung::place_of(TrialId id, std::size_t objective) const {
  return {trials_.at(id)[objective], lot_of(id), id};
}

void Rung::add(TrialId id, const Losses& losses) {
  trials_.emplace(id, losses);
  for (std::size_t k = 0; k < ranked_.size(); ++k) ranked_[k].insert(place_of(id, k));
  offer_to_front(id);
}

void Rung::remove(TrialId id) {
  set_waiting(id, false);
  for (std::size_t k = 0; k < ranked_.size(); ++k) ranked_[k].erase(place_of(id, k));
  const bool was_on_front = front_.erase(id) > 0;
  trials_.erase(id);
  if (!was_on_front) return;
  for (const Place& place : ranked_.front()) offer_to_front(place.id);
}

void Rung::offer_to_front(TrialId id) {
  const Losses& losses = trials_.at(id);
  if (losses.size() < 2 || has_diverged(losses)) return;
  // Of equal trials, the first stands for all.
  const auto covers = [](TrialId a_id, const Losses& a, TrialId b_id, const Losses& b) {
    return std::ranges::equal(a, b, std::less_equal()) && (a != b || a_id <= b_id);
  };
  if (std::ranges::any_of(front_, [&](const auto& other) { return covers(other.first, *other.second, id, losses); }))
    return;
  std::erase_if(front_, [&](const auto& other) { return covers(id, losses, other.first, *other.second); });
  front_.emplace(id, &losses);
}

void Rung::set_waiting(TrialId id, bool is_waiting) {
  for (std::size_t k = 0; k < waiting_.size(); ++k) {
    if (is_waiting) {
      waiting_[k].insert(place_of(id, k));
    } else {
      waiting_[k].erase(place_of(id, k));
    }
  }
}

bool Rung::passes(TrialId id, double share) const {
  if (has_diverged(trials_.at(id))) return false;
  const double quota = share * static_cast<double>(trials_.size());
  // The front holds the best by each objective, so the two kinds of passing overlap.
  const double each = ranked_.size() == 1 ? quota : quota / static_cast<double>(ranked_.size() + 1);
  for (std::size_t k = 0; k < ranked_.size(); ++k) {
    const std::size_t ahead = ranked_[k].find_rank(place_of(id, k));
    if (ahead == 0 || static_cast<double>(ahead + 1) <= each + 1e-9) return true;
  }
  // A front that is larger than the quota is thinned by lot.
  return front_.contains(id) && static_cast<double>(lot_of(id)) * 0x1p-64 * static_cast<double>(front_.size()) < quota;
}

std::optional<TrialId> Rung::best_waiting_that_passes(double share) const {
  for (const auto& [id, losses] : front_) {
    if (waiting_.front().contains(place_of(id, 0)) && passes(id, share)) return id;
  }
  for (std::size_t k = 0; k < waiting_.size(); ++k) {
    if (const std::optional<TrialId> id = best_waiting(k); id && passes(*id, share)) return id;
  }
  return std::nullopt;
}

std::optional<TrialId> Rung::best_waiting(std::size_t objective) const {
  if (waiting_[objective].empty()) return std::nullopt;
  return waiting_[objective].begin()->id;
}

std::optional<TrialId> Rung::worst_waiting() const {
  const std::set<Place>& waiting = waiting_.front();
  if (waiting.empty()) return std::nullopt;
  const auto off_front =
      std::find_if(waiting.rbegin(), waiting.rend(), [&](const Place& place) { return !front_.contains(place.id); });
  return (off_front == waiting.rend() ? waiting.rbegin() : off_front)->id;
}

}  // namespace sweep
