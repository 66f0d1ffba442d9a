#include "scheduler/search/bayes.h"

#include "scheduler/search/bayes_climb.h"
#include "scheduler/search/bayes_promise.h"
#include "scheduler/search/history.h"
#include "scheduler/search/sobol.h"
#include "support/random.h"

namespace sweep {
namespace {

// These bound the time of a suggestion, which grows with the cube of their sum.
constexpr std::size_t kMostResults = 384;
constexpr std::size_t kMostPending = 128;

class BayesSearch final : public Search {
 public:
  explicit BayesSearch(const Spec& spec)
      : spec_(spec), history_(spec), sequence_(spec.space.dimensions().size(), spec.seed) {}

  void observe(const Observation& trial) override { history_.observe(trial); }

  std::optional<Json> suggest(TrialId id) override {
    Random random(derive_seed(spec_.seed, id));
    std::optional<Point> point;
    const History::Entries results = history_.results(kMostResults);
    if (results.size() >= 5 && !spec_.space.dimensions().empty()) {
      const Promise promise(spec_, results, history_.pending(kMostPending), random);
      point = climb(promise, spec_.space, history_.tried(), random);
    } else {
      point = opening_point(id);
    }
    if (!point || !history_.tried().is_open(*point)) point = history_.tried().draw_open(random());
    if (!point) return std::nullopt;
    return spec_.space.params(*point);
  }

  bool learns() const override { return true; }
  std::optional<std::int64_t> size() const override { return spec_.space.size(); }

 private:
  Point opening_point(TrialId id) {
    Point point = sequence_.at(id - 1);
    for (std::size_t d = 0; d < point.size(); ++d) {
      if (spec_.space.dimensions()[d].kind == Dimension::Kind::categorical) continue;
      point[d] = 0.5 + (point[d] - 0.5) * (id == 1 ? 1 : 1);
    }
    spec_.space.snap(point);
    return point;
  }

  const Spec& spec_;
  History history_;
  SobolSequence sequence_;
};

}  // namespace

std::unique_ptr<Search> make_bayes_search(const Spec& spec) { return std::make_unique<BayesSearch>(spec); }

}  // namespace sweep
