#include "scheduler/spec/read_stopping.h"

#include <algorithm>
#include <numeric>

#include "scheduler/spec/bands.h"

namespace sweep {
namespace {

void read_hyperband(const Field& field, EarlyTerminate& rule, Notices& notices) {
  if (const auto strict = field.find("strict")) rule.is_strict = strict->flag();
  if (!rule.min_iter && !rule.max_iter)
    throw Mistake(field.where(), "hyperband needs 'min_iter', or 'max_iter' and 's'");
  if (!rule.max_iter) return;
  if (rule.min_iter && !field.find("s")) {
    notices.add(field.where(), "without 's', hyperband's bands start at min_iter, and max_iter has no effect");
    rule.max_iter.reset();
    return;
  }
  rule.band_count = field.require("s").count(1);
  if (hyperband_bands(rule).empty()) field.require("max_iter").refuse(fmt::format("at least eta ({})", rule.eta));
}

bool has_fractions(const Distribution& distribution) {
  if (!distribution.levels()) return true;
  if (!distribution.is_ordered()) return false;
  return !with_whole_numbers(distribution.value_of(0)).is_number_integer() ||
         !with_whole_numbers(distribution.value_of(1)).is_number_integer();
}

std::vector<std::size_t> read_mutable_dimensions(const Field& field, const Space& space, Notices& notices) {
  const std::vector<Dimension>& dimensions = space.dimensions();
  std::vector<std::size_t> chosen;
  if (const auto listed = field.find("mutate")) {
    Words names;
    for (const Dimension& dimension : dimensions) names.push_back(dimension.name);
    for (const Field& item : listed->one_or_more()) {
      const auto found = std::ranges::find(names, item.text());
      if (found == names.end()) item.refuse("a parameter that is searched", did_you_mean(item.text(), names));
      if (std::ranges::count(chosen, found - names.begin()) == 0) chosen.push_back(found - names.begin());
    }
    if (chosen.empty()) listed->refuse("a list of at least one parameter");
    return chosen;
  }
  // Integers and words often give the model its shape, and a clone must be able to load its donor's weights.
  Words kept;
  for (std::size_t d = 0; d < dimensions.size(); ++d) {
    if (has_fractions(space.distribution(d))) {
      chosen.push_back(d);
    } else {
      kept.push_back(dimensions[d].name);
    }
  }
  if (chosen.empty())
    throw Mistake(field.where(), "pbt needs 'mutate': the parameters that may change during training");
  if (!kept.empty()) {
    notices.add(field.where(), "pbt never changes {} in a clone; 'mutate' lists the parameters that it may",
                alternatives(kept));
  }
  return chosen;
}

void read_pbt(const Field& field, const Spec& spec, EarlyTerminate& rule, Notices& notices) {
  if (spec.repeats > 1)
    throw Mistake(field.where(), "pbt cannot be used with 'repeats': a clone goes on from one training");
  if (const auto population = field.find("population")) {
    rule.population = static_cast<int>(population->integer(2, 1000));
  } else if (spec.run_cap) {
    rule.population = static_cast<int>(std::clamp<std::int64_t>(*spec.run_cap / 3, 2, rule.population));
  }
  if (spec.run_cap && *spec.run_cap <= rule.population) {
    notices.add(field.where(), "each clone costs one of run_cap ({}), so a population of {} leaves room for none",
                *spec.run_cap, rule.population);
  }
  if (const auto interval = field.find("interval")) {
    rule.interval = interval->integer(1);
    if (rule.max_iter && rule.interval >= *rule.max_iter) interval->refuse("below max_iter");
  } else if (rule.max_iter) {
    rule.interval = std::max<Step>(1, *rule.max_iter / 10);
  }
  if (const auto quantile = field.find("quantile")) rule.quantile = quantile->number_within(0.01, 0.5);
  if (const auto perturb = field.find("perturb")) rule.perturb = perturb->number_within(0.001, 0.9);
  if (const auto resample = field.find("resample")) rule.resample = resample->number_within(0, 1);
  rule.mutable_dimensions = read_mutable_dimensions(field, spec.space, notices);
}

Words keys_of(EarlyTerminate::Type type) {
  const std::array<Words, 5> own{Words{"eta"}, Words{"eta", "s", "strict"}, Words{"min_trials"},
                                 Words{"patience", "min_delta"},
                                 Words{"population", "interval", "quantile", "perturb", "resample", "mutate"}};
  Words keys{"type", "min_iter", "max_iter"};
  std::ranges::copy(own.at(static_cast<std::size_t>(type)), std::back_inserter(keys));
  return keys;
}

}  // namespace

EarlyTerminate read_early_terminate(const Field& field, const Spec& spec, Notices& notices) {
  using Type = EarlyTerminate::Type;
  if (!field.node().is_map()) field.refuse("a map such as {type: asha, max_iter: 27}");
  EarlyTerminate rule;
  rule.type = static_cast<Type>(field.require("type").one_of({"asha", "hyperband", "median", "patience", "pbt"}));
  if (rule.type == Type::hyperband) {
    field.expect_only(keys_of(rule.type), notices);
  } else {
    field.allow_only(keys_of(rule.type));
  }
  if (const auto min_iter = field.find("min_iter")) rule.min_iter = min_iter->integer(1);
  if (const auto max_iter = field.find("max_iter")) rule.max_iter = max_iter->integer(1);
  if (const auto eta = field.find("eta")) rule.eta = eta->number_above(1);
  if (rule.type != Type::hyperband && rule.min_iter && rule.max_iter && *rule.min_iter > *rule.max_iter) {
    field.require("min_iter").refuse(fmt::format("at most max_iter ({})", *rule.max_iter));
  }

  if (rule.type == Type::hyperband) read_hyperband(field, rule, notices);
  if (rule.type == Type::pbt) read_pbt(field, spec, rule, notices);
  if (rule.type == Type::median && field.find("min_trials")) rule.min_trials = field.require("min_trials").count(2);
  if (rule.type == Type::patience) {
    rule.patience = field.require("patience").integer(1);
    if (const auto min_delta = field.find("min_delta")) rule.min_delta = min_delta->number_within(0, INFINITY);
  }
  return rule;
}

}  // namespace sweep
