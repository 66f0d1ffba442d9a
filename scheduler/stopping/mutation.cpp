#include "scheduler/stopping/mutation.h"

#include <algorithm>
#include <boost/random/uniform_01.hpp>

namespace sweep {
namespace {

Json mutated_value(const Distribution& distribution, const EarlyTerminate& rule, const Json& value, Random& random) {
  boost::random::uniform_01<double> uniform;
  const std::optional<double> from = distribution.locate_nearby(value);
  if (!from || uniform(random) < rule.resample) return distribution.value_at(uniform(random));
  if (!distribution.is_ordered()) return value;

  // A factor suits a logarithmic scale; on a range such as 0.9 to 0.99 it would always hit an end.
  const int direction = uniform(random) < 0.5 ? -1 : 1;
  const double to = distribution.is_logarithmic()
                        ? distribution.cumulative(value.get<double>() * (1 + direction * rule.perturb))
                        : std::clamp(*from + direction * rule.perturb / 2, 0.0, 1.0);
  if (!distribution.levels()) return distribution.value_at(to);
  const std::int64_t level = distribution.level_of(to);
  const std::int64_t moved = level == distribution.level_of(*from) ? level + direction : level;
  return distribution.value_of(std::clamp<std::int64_t>(moved, 0, *distribution.levels() - 1));
}

}  // namespace

std::optional<Json> mutated_params(const Space& space, const EarlyTerminate& rule, const Json& donor, Random& random) {
  constexpr int kAttempts = 100;
  for (int attempt = 0; attempt < kAttempts; ++attempt) {
    Json given = donor;
    for (const std::size_t d : rule.mutable_dimensions) {
      const Path& path = space.parameter_of(d).path;
      const Json* value = find_value(donor, path);
      if (value) set_value(given, path, mutated_value(space.distribution(d), rule, *value, random));
    }
    Space::Completion clone = space.complete(given, space.draw_raw(random()));
    if (!clone.objection && clone.params != donor) return std::move(clone.params);
  }
  return std::nullopt;
}

}  // namespace sweep
