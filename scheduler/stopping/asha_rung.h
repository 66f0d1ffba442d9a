#pragma once

#include <boost/multi_index/identity.hpp>
#include <boost/multi_index/ranked_index.hpp>
#include <boost/multi_index_container.hpp>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <vector>

#include "support/ids.h"

namespace sweep {

// The trials that have reached one step, ranked by their losses there.
class Rung {
 public:
  using Losses = std::vector<double>;  // one for each objective; infinite for a trial that has diverged, never NaN

  Rung(Step step, std::size_t objective_count) : step_(step), ranked_(objective_count), waiting_(objective_count) {}

  Step step() const { return step_; }
  const std::map<TrialId, Losses>& trials() const { return trials_; }

  void add(TrialId id, const Losses& losses);
  void remove(TrialId id);
  void set_waiting(TrialId id, bool is_waiting);

  // Whether the trial is among the best `share` of this rung. With several objectives, the share is divided among them
  // and their Pareto front.
  bool passes(TrialId id, double share) const;
  std::optional<TrialId> best_waiting_that_passes(double share) const;

  std::optional<TrialId> best_waiting(std::size_t objective) const;
  std::optional<TrialId> worst_waiting() const;

 private:
  struct Place {
    double loss;
    std::uint64_t lot;  // breaks ties, which by id would keep every later trial waiting
    TrialId id;
    auto operator<=>(const Place&) const = default;
  };
  using Ranking = boost::multi_index_container<
      Place, boost::multi_index::indexed_by<boost::multi_index::ranked_unique<boost::multi_index::identity<Place>>>>;

  Place place_of(TrialId id, std::size_t objective) const;
  void offer_to_front(TrialId id);

  Step step_;
  std::map<TrialId, Losses> trials_;
  std::vector<Ranking> ranked_;  // by objective
  std::vector<std::set<Place>> waiting_;
  std::map<TrialId, const Losses*> front_;  // empty with one objective
};

}  // namespace sweep
