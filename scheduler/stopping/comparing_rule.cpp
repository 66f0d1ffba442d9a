#include "scheduler/stopping/comparing_rule.h"

#include <boost/multi_index/identity.hpp>
#include <boost/multi_index/ranked_index.hpp>
#include <boost/multi_index_container.hpp>
#include <tuple>

#include "scheduler/spec/dominance.h"

namespace sweep {

struct ComparingRule::Board {
  using Line = std::tuple<double, TrialId, Step>;  // a loss, and who reported it when
  using Ranking = boost::multi_index_container<
      Line, boost::multi_index::indexed_by<boost::multi_index::ranked_unique<boost::multi_index::identity<Line>>>>;

  explicit Board(std::size_t objective_count) : rankings(objective_count) {}
  std::vector<Ranking> rankings;
};

ComparingRule::ComparingRule(std::size_t objective_count) : objective_count_(objective_count) {}

ComparingRule::~ComparingRule() = default;

void ComparingRule::trial_added(TrialId id, const Json& /*params*/) {
  trials_.emplace(id, Progress{Curve(objective_count_)});
}

void ComparingRule::step_reported(TrialId id, std::span<const double> losses) {
  auto& [curve, marks] = trials_.at(id);
  curve.append(losses);
  const std::optional<Step> stage = stage_reached(curve);
  if (!stage) return;
  const Step step = curve.steps();
  marks.push_back({*stage, step});
  std::unique_ptr<Board>& board = boards_[*stage];
  if (!board) board = std::make_unique<Board>(objective_count_);
  for (std::size_t k = 0; k < objective_count_; ++k) board->rankings[k].insert({curve.at(step)[k], id, step});
}

void ComparingRule::trial_rewound(TrialId id, Step step) {
  auto& [curve, marks] = trials_.at(id);
  for (; !marks.empty() && marks.back().step > step; marks.pop_back()) {
    const Mark& mark = marks.back();
    for (std::size_t k = 0; k < objective_count_; ++k) {
      boards_.at(mark.stage)->rankings[k].erase(Board::Line{curve.at(mark.step)[k], id, mark.step});
    }
  }
  curve.rewind(step);
}

std::size_t ComparingRule::count_at(Step stage) const { return boards_.at(stage)->rankings[0].size(); }

bool ComparingRule::is_behind(std::span<const double> losses, Step stage, std::size_t position) const {
  const std::vector<Board::Ranking>& rankings = boards_.at(stage)->rankings;
  for (std::size_t k = 0; k < objective_count_; ++k) {
    if (losses[k] <= std::get<double>(*rankings[k].nth(position))) return false;
  }
  // Its nearest betters on one objective are the likeliest to beat it on the rest.
  constexpr int kMostRivals = 64;
  auto rival = rankings[0].lower_bound(Board::Line{losses[0], 0, 0});
  for (int seen = 0; seen < kMostRivals && rival != rankings[0].begin(); ++seen) {
    const auto& [loss, id, step] = *--rival;
    if (dominates(trials_.at(id).curve.at(step), losses)) return true;
  }
  return false;
}

}  // namespace sweep
