#include "scheduler/stopping/asha.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>
#include <set>
#include <unordered_map>

#include "scheduler/stopping/asha_rung.h"

namespace sweep {
namespace {

class Asha final : public StoppingRule {
 public:
  explicit Asha(const Spec& spec)
      : metrics_(spec.metrics),
        max_iter_(spec.early_terminate->max_iter.value_or(kEndless)),
        share_(1 / spec.early_terminate->eta),
        contenders_(metrics_.size()) {
    const double eta = spec.early_terminate->eta;
    for (auto step = static_cast<double>(spec.early_terminate->min_iter.value_or(1));
         std::round(step) < static_cast<double>(max_iter_) && rungs_.size() < kMaxRungs;
         step = std::max(step * eta, step + 1)) {
      rungs_.emplace_back(std::llround(step), metrics_.size());
    }
  }

  void trial_added(TrialId id, const Json& /*params*/) override { trials_.emplace(id, Trial()); }

  void step_reported(TrialId id, std::span<const double> losses) override {
    amend(id, [&](Trial& trial) {
      Report report{.scores = Rung::Losses(metrics_.size(), kInfinity)};
      for (std::size_t k = 0; k < metrics_.size(); ++k) {
        if (metrics_[k].summary == Summary::best && !trial.curve.empty())
          report.scores[k] = trial.curve.back().scores[k];
        if (std::isfinite(losses[k])) {
          report.scores[k] = std::min(report.scores[k], losses[k]);
        } else if (k == 0 || std::isinf(report.scores[k])) {
          report.has_diverged = true;
        }
      }
      trial.curve.push_back(std::move(report));
    });
  }

  void trial_rewound(TrialId id, Step step) override {
    amend(id, [&](Trial& trial) { trial.curve.resize(std::min(step, trial.steps())); });
  }

  void standing_changed(TrialId id, Standing standing) override {
    amend(id, [&](Trial& trial) { trial.standing = standing; });
  }

  Verdict judge(TrialId id, bool can_pause) const override {
    const Trial& trial = trials_.at(id);
    if (trial.steps() >= max_iter_) return {.action = Verdict::Action::complete};
    if (trial.rungs_reached == 0) return {};
    const Rung& rung = rungs_[trial.rungs_reached - 1];
    if (rung.step() != trial.steps() || rung.passes(id, share_)) return {};
    return {.action = can_pause ? Verdict::Action::wait : Verdict::Action::prune};
  }

  std::optional<TrialId> next_promotion(bool is_closing) const override {
    for (std::size_t index = rungs_.size(); index-- > 0;) {
      if (const std::optional<TrialId> id = rungs_[index].best_waiting_that_passes(share_)) return id;
    }
    if (!is_closing) return std::nullopt;
    for (const auto& contenders : contenders_) {
      if (!contenders.empty() && contenders.begin()->is_waiting) return contenders.begin()->id;
    }
    return std::nullopt;
  }

  std::optional<TrialId> least_promising() const override {
    for (const Rung& rung : rungs_) {
      if (const std::optional<TrialId> id = rung.worst_waiting()) return id;
    }
    return std::nullopt;
  }

 private:
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();
  static constexpr Step kEndless = Step{1} << 50;
  static constexpr std::size_t kMaxRungs = 1000;

  struct Report {
    Rung::Losses scores;  // what the trial would score if it ended here
    bool has_diverged = false;
  };
  struct Trial {
    std::vector<Report> curve;
    Standing standing = Standing::active;
    std::size_t rungs_reached = 0;

    Step steps() const { return std::ssize(curve); }
  };
  struct Contender {
    double score;
    bool is_waiting;
    TrialId id;
    auto operator<=>(const Contender&) const = default;
  };

  // Changes a trial, and keeps the rungs and the contenders in step with it.
  template <typename Change>
  void amend(TrialId id, const Change& change) {
    Trial& trial = trials_.at(id);
    list(id, trial, false);
    change(trial);
    const Step steps = trial.standing == Standing::dropped ? 0 : trial.steps();
    std::size_t& reached = trial.rungs_reached;
    while (reached > 0 && rungs_[reached - 1].step() > steps) rungs_[--reached].remove(id);
    for (; reached < rungs_.size() && rungs_[reached].step() <= steps; ++reached) {
      const Report& report = trial.curve[rungs_[reached].step() - 1];
      rungs_[reached].add(id, report.has_diverged ? Rung::Losses(metrics_.size(), kInfinity) : report.scores);
    }
    list(id, trial, true);
  }

  void list(TrialId id, const Trial& trial, bool is_listed) {
    const bool is_waiting = trial.standing == Standing::waiting;
    if (is_waiting && trial.rungs_reached > 0) rungs_[trial.rungs_reached - 1].set_waiting(id, is_listed);
    if (trial.curve.empty() || (!is_waiting && trial.standing != Standing::completed)) return;
    for (std::size_t k = 0; k < contenders_.size(); ++k) {
      const Contender contender{trial.curve.back().scores[k], is_waiting, id};
      if (is_listed && std::isfinite(contender.score)) {
        contenders_[k].insert(contender);
      } else {
        contenders_[k].erase(contender);
      }
    }
  }

  const std::vector<Metric>& metrics_;
  Step max_iter_;
  double share_;
  std::vector<Rung> rungs_;
  std::unordered_map<TrialId, Trial> trials_;
  std::vector<std::set<Contender>> contenders_;  // for each objective, the waiting and the completed trials
};

}  // namespace

std::unique_ptr<StoppingRule> make_asha_rule(const Spec& spec) { return std::make_unique<Asha>(spec); }

}  // namespace sweep
