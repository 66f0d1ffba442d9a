#include "scheduler/search/bayes_inputs.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <string>

namespace sweep {

std::vector<ModelInputs::Tally> ModelInputs::tallies_in(const Space& space) {
  // Unrelated flags share their two values by chance, and a long list of choices would swamp the other inputs.
  constexpr std::int64_t kFewestChoices = 3;
  constexpr std::int64_t kMostChoices = 12;
  constexpr std::size_t kFewestParameters = 3;
  std::map<std::string, std::vector<std::size_t>> by_choices;
  for (std::size_t d = 0; d < space.dimensions().size(); ++d) {
    const Dimension& dimension = space.dimensions()[d];
    if (dimension.kind != Dimension::Kind::categorical) continue;
    if (*dimension.levels < kFewestChoices || *dimension.levels > kMostChoices) continue;
    Json choices;
    for (std::int64_t level = 0; level < *dimension.levels; ++level)
      choices.push_back(space.distribution(d).value_of(level));
    by_choices[to_text(choices)].push_back(d);
  }
  std::vector<Tally> tallies;
  for (const auto& [choices, dimensions] : by_choices) {
    if (dimensions.size() < kFewestParameters) continue;
    for (std::int64_t level = 0; level < *space.dimensions()[dimensions.front()].levels; ++level)
      tallies.push_back({dimensions, level});
  }
  return tallies;
}

ModelInputs::ModelInputs(const Space& space, const History::Entries& results)
    : space_(space), tallies_(tallies_in(space)) {
  using gp::InputKind;
  for (const Dimension& dimension : space.dimensions()) {
    const bool is_category = dimension.kind == Dimension::Kind::categorical;
    kinds_.push_back(is_category ? InputKind::category : dimension.levels ? InputKind::ladder : InputKind::range);
  }
  for (const History::Entry* result : results) {
    most_steps_ = std::max(most_steps_, result->steps);
    has_stopped_ = has_stopped_ || result->is_stopped;
    has_earlier_ = has_earlier_ || result->id < 0;
  }
  kinds_.insert(kinds_.end(), tallies_.size(), InputKind::tally);
  if (has_stopped_) kinds_.push_back(InputKind::progress);
  if (has_earlier_) kinds_.push_back(InputKind::category);
}

gp::Input ModelInputs::of_new_trial(const Point& point) const { return encode(point, 1, false); }

gp::Input ModelInputs::of_result(const History::Entry& result) const {
  double progress = 1;
  if (const Step steps = std::max<Step>(result.steps, 1); result.is_stopped && steps < most_steps_) {
    // Most of what changes in a training does so in its first steps.
    const double left = 1 - std::log(steps) / std::log(most_steps_);
    progress = 1 - left * left;
  }
  return encode(result.point, progress, result.id < 0);
}

gp::Input ModelInputs::encode(const Point& point, double progress, bool is_earlier) const {
  gp::Input input;
  input.reserve(kinds_.size());
  for (std::size_t d = 0; d < point.size(); ++d) {
    const bool is_active = !std::isnan(point[d]);
    if (kinds_[d] == gp::InputKind::category) {
      input.push_back(is_active ? static_cast<double>(space_.level_of(d, point[d])) : -1);
    } else {
      // The parameter that made it inactive already sets such trials apart.
      input.push_back(is_active ? point[d] : 0.5);
    }
  }
  for (const Tally& tally : tallies_) {
    const auto has_level = [&](std::size_t d) { return input[d] == static_cast<double>(tally.level); };
    input.push_back(static_cast<double>(std::ranges::count_if(tally.dimensions, has_level)) /
                    static_cast<double>(tally.dimensions.size()));
  }
  if (has_stopped_) input.push_back(progress);
  if (has_earlier_) input.push_back(is_earlier ? 1 : 0);
  return input;
}

}  // namespace sweep
