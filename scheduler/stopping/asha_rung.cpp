#include "scheduler/stopping/asha_rung.h"

#include <algorithm>
#include <cmath>
#include <functional>

#include "support/random.h"

namespace sweep {
namespace {

std::uint64_t lot_of(TrialId id) { return derive_seed(0, id); }

}  // namespace

Rung::Place Rung::place_of(TrialId id, std::size_t objective) const {
  const auto& [losses, breaks_limit] = trials_.at(id);
  return {breaks_limit || std::isinf(losses[objective]), losses[objective], lot_of(id), id};
}

void Rung::add(TrialId id, Result result) {
  trials_.emplace(id, std::move(result));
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
  const Losses& losses = trials_.at(id).losses;
  if (losses.size() < 2 || place_of(id, 0).is_ruled_out) return;
  // Of equal trials, the first stands for all.
  const auto covers = [](TrialId a_id, const Losses& a, TrialId b_id, const Losses& b) {
    return std::ranges::equal(a, b, std::less_equal()) && (a != b || a_id <= b_id);
  };
  if (std::ranges::any_of(front_, [&](const auto& other) { return covers(other.first, other.second, id, losses); }))
    return;
  std::erase_if(front_, [&](const auto& other) { return covers(id, losses, other.first, other.second); });
  front_.emplace(id, losses);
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

bool Rung::passes(TrialId id) const {
  if (trials_.size() < 2) return false;
  const auto count = static_cast<double>(trials_.size());
  // The front counts as one more way to pass.
  const auto ways = static_cast<double>(ranked_.size() == 1 ? 1 : ranked_.size() + 1);
  for (std::size_t k = 0; k < ranked_.size(); ++k) {
    const Place place = place_of(id, k);
    const auto rank = static_cast<double>(ranked_[k].find_rank(place) + 1);
    if (std::isfinite(place.loss) && (rank == 1 || rank * eta_ * ways <= count)) return true;
  }
  // A front of more than 1/eta of the trials is thinned by lot.
  const double lot = static_cast<double>(lot_of(id)) * 0x1p-64;
  return front_.contains(id) && lot * static_cast<double>(front_.size()) * eta_ < count;
}

std::optional<TrialId> Rung::waiting_that_passes() const {
  for (const std::set<Place>& waiting : waiting_) {
    if (!waiting.empty() && passes(waiting.begin()->id)) return waiting.begin()->id;
  }
  for (const auto& [id, losses] : front_) {
    if (is_waiting(id) && passes(id)) return id;
  }
  return std::nullopt;
}

std::optional<TrialId> Rung::worst_waiting() const {
  const std::set<Place>& waiting = waiting_.front();
  if (waiting.empty()) return std::nullopt;
  const auto off_front =
      std::find_if(waiting.rbegin(), waiting.rend(), [&](const Place& place) { return !front_.contains(place.id); });
  return (off_front == waiting.rend() ? waiting.rbegin() : off_front)->id;
}

}  // namespace sweep
