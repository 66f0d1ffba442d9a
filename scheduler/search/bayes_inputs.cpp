#include "scheduler/search/bayes_inputs.h"

#include <algorithm>
#include <cmath>

namespace sweep {

ModelInputs::ModelInputs(const Space& space, const History::Entries& results) : space_(space) {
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
  if (has_stopped_) kinds_.push_back(InputKind::progress);
  if (has_earlier_) kinds_.push_back(InputKind::category);
}

gp::Input ModelInputs::of_new_trial(const Point& point) const { return encode(point, 1, false); }

gp::Input ModelInputs::of_result(const History::Entry& result) const {
  const bool is_short = result.is_stopped && result.steps < most_steps_;
  const double progress =
      is_short && most_steps_ > 1 ? std::log(std::max<Step>(result.steps, 1)) / std::log(most_steps_) : 1;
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
  if (has_stopped_) input.push_back(progress);
  if (has_earlier_) input.push_back(is_earlier ? 1 : 0);
  return input;
}

}  // namespace sweep
