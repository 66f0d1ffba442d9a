#include "scheduler/insights.h"

#include "scheduler/ledger.h"
#include "scheduler/setup.h"

namespace sweep {

Insights Insights::load(const StoreReader& store) {
  // More trials than these would not change the picture, and would make `sweep status` slow.
  constexpr int kMostTrialsRead = 2000;
  // With fewer, the best lies at some edge by chance.
  constexpr std::size_t kFewestForEdges = 8;

  const Spec spec = Setup::load(store).parse();
  const Scoring scoring(spec);
  std::vector<Observation> results;
  for (const TrialRecord& trial : store.sample_of_scored(kMostTrialsRead))
    results.push_back(observation_of(trial, scoring));
  Insights insights{parameter_importance(spec.space, results)};
  if (results.size() < kFewestForEdges) return insights;
  for (const TrialRecord& best : store.winners(scoring.sign(), 1))
    insights.edges = values_at_edges(spec.space, best.params);
  return insights;
}

}  // namespace sweep
