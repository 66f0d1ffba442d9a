// Plays sweeps with the real search methods and stopping rules on simulated workers. Lines of JSON go back and forth:
//
//   in   {"file": a sweep file, "budget": steps to spend}
//   out  {"trial": id, "params": {...}}, for each new trial
//   in   [its loss after each step]
//   out  {"completed": [[id, steps spent by then], ...]}

#include <iostream>
#include <queue>
#include <string>
#include <vector>

#include "scheduler/search/search.h"
#include "scheduler/spec/parse.h"
#include "scheduler/stopping/stopping_rule.h"
#include "support/random.h"

namespace sweep {
namespace {

Json ask(const Json& question) {
  std::cout << question << '\n' << std::flush;
  std::string line;
  std::getline(std::cin, line);
  return Json::parse(line);
}

class Player {
 public:
  explicit Player(const Spec& spec) : spec_(spec), search_(make_search(spec)), rule_(make_stopping_rule(spec)) {}

  Json play(Step budget) {
    while (spent_ < budget) {
      while (std::ssize(running_) < spec_.parallel.value_or(1) && fill_slot()) {
      }
      if (running_.empty()) break;
      const TrialId id = running_.top().second;
      now_ = running_.top().first;
      running_.pop();
      end_step(trials_[id - 1]);
    }
    return completed_;
  }

 private:
  using State = Observation::State;
  using Standing = StoppingRule::Standing;
  struct Trial : Observation {
    std::vector<double> curve;
  };

  bool fill_slot() {
    std::optional<TrialId> id = rule_ ? rule_->next_promotion(false) : std::nullopt;
    if (!id) id = add_trial();
    if (!id && rule_ && running_.empty()) id = rule_->next_promotion(true);
    if (!id) return false;
    announce(trials_[*id - 1], State::pending, Standing::active);
    begin_step(*id);
    return true;
  }

  std::optional<TrialId> add_trial() {
    const TrialId id = std::ssize(trials_) + 1;
    if (spec_.run_cap && id > *spec_.run_cap) return std::nullopt;
    const std::optional<Json> params = search_->suggest(id);
    if (!params) return std::nullopt;
    trials_.push_back({{.id = id, .params = *params}, ask({{"trial", id}, {"params", *params}})});
    if (rule_) rule_->trial_added(id, *params);
    return id;
  }

  // Each trial has its own pace, from 0.5 to 1.5, so that trials end out of order.
  void begin_step(TrialId id) {
    running_.emplace(now_ + 0.5 + static_cast<double>(derive_seed(~spec_.seed, id)) * 0x1p-64, id);
  }

  void end_step(Trial& trial) {
    using Action = Verdict::Action;
    const double loss = trial.curve[trial.steps++];
    ++spent_;
    if (spec_.metrics[0].summary == Summary::last || trial.losses.empty() || loss < trial.losses[0])
      trial.losses = {loss};
    if (rule_) rule_->step_reported(trial.id, {&loss, 1});
    const Action action = rule_ ? rule_->judge(trial.id, /*can_pause=*/true).action : Action::go_on;
    if (trial.steps == std::ssize(trial.curve)) {
      completed_.push_back({trial.id, spent_});
      announce(trial, State::completed, Standing::completed);
    } else if (action == Action::go_on) {
      begin_step(trial.id);
    } else {
      announce(trial, State::stopped, action == Action::wait ? Standing::waiting : Standing::pruned);
    }
  }

  void announce(Trial& trial, State state, Standing standing) {
    trial.state = state;
    search_->observe(trial);
    if (rule_) rule_->standing_changed(trial.id, standing);
  }

  using StepEnd = std::pair<double, TrialId>;

  const Spec& spec_;
  std::unique_ptr<Search> search_;
  std::unique_ptr<StoppingRule> rule_;
  std::vector<Trial> trials_;
  std::priority_queue<StepEnd, std::vector<StepEnd>, std::greater<>> running_;
  double now_ = 0;
  Step spent_ = 0;
  Json completed_ = Json::array();
};

}  // namespace
}  // namespace sweep

int main() {
  std::ios::sync_with_stdio(false);
  for (std::string line; std::getline(std::cin, line);) {
    const auto request = sweep::Json::parse(line);
    const sweep::Spec spec = sweep::parse_spec(request.at("file").dump(), "the sweep file");
    const sweep::Json completed = sweep::Player(spec).play(request.at("budget"));
    std::cout << sweep::Json{{"completed", completed}} << '\n' << std::flush;
  }
}
