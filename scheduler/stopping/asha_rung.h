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
  using Losses = std::vector<double>;  // one for each objective; never NaN, and all infinite if the trial has diverged

  struct Result {
    Losses losses;
    bool breaks_limit = false;  // it then ranks below every trial that does not
  };

  Rung(Step step, std::size_t objective_count, double eta)
      : step_(step), eta_(eta), ranked_(objective_count), waiting_(objective_count) {}

  Step step() const { return step_; }
  const std::map<TrialId, Result>& trials() const { return trials_; }

  void add(TrialId id, Result result);
  void remove(TrialId id);
  void set_waiting(TrialId id, bool is_waiting);

  // Whether the trial is among the best 1/eta, or is the best of two or more. With several objectives, those on the
  // Pareto front pass, and fewer by each objective alone.
  bool passes(TrialId id) const;

  std::optional<TrialId> waiting_that_passes() const;
  std::optional<TrialId> worst_waiting() const;

 private:
  struct Place {
    bool is_ruled_out;  // by a limit, or by a loss that is not finite
    double loss;
    std::uint64_t lot;  // breaks ties, which by id would keep every later trial waiting
    TrialId id;
    auto operator<=>(const Place&) const = default;
  };
  using Ranking = boost::multi_index_container<
      Place, boost::multi_index::indexed_by<boost::multi_index::ranked_unique<boost::multi_index::identity<Place>>>>;

  Place place_of(TrialId id, std::size_t objective) const;
  bool is_waiting(TrialId id) const { return waiting_.front().contains(place_of(id, 0)); }
  void offer_to_front(TrialId id);

  Step step_;
  double eta_;
  std::map<TrialId, Result> trials_;
  std::vector<Ranking> ranked_;  // by objective
  std::vector<std::set<Place>> waiting_;
  std::map<TrialId, Losses> front_;  // empty with one objective
};

}  // namespace sweep
