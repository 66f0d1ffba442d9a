#include "scheduler/spec/complete.h"

#include <algorithm>

#include "support/error.h"
#include "support/random.h"

namespace sweep {
namespace {

Json checked_value(const Parameter& parameter, const Json& value) {
  const Distribution& distribution = parameter.distribution;
  const std::string name = dotted(parameter.path);
  if (parameter.formula) return value;
  if (const auto coordinate = distribution.locate(value); coordinate && distribution.levels()) {
    return distribution.value_at(*coordinate);
  }
  if (distribution.is_choice()) {
    const std::string hint = distribution.levels() > 1 ? distribution.suggestion_for(value) : "";
    if (!hint.empty()) throw UserError("{} is not one of the values of '{}'{}", to_text(value), name, hint);
    if (!distribution.is_ordered() || distribution.levels() == 1) return value;
  }
  if (!value.is_number()) throw UserError("'{}' must be a number, not {}", name, to_text(value));
  if (distribution.is_choice() || !distribution.value_at(0).is_number_integer()) return value;
  if (!is_whole(value.get<double>())) throw UserError("'{}' must be a whole number, not {}", name, to_text(value));
  return with_whole_numbers(value);
}

void collect_given(const Space& space, const Json& values, const std::string& group, Json& given,
                   std::vector<const Parameter*>& named) {
  if (!values.is_object()) {
    throw UserError("{} must be a map of parameters and their values, not {}",
                    group.empty() ? "a configuration" : "'" + group + "'", to_text(values));
  }
  for (auto item = values.begin(); item != values.end(); ++item) {
    const std::string name = group.empty() ? item.key() : group + "." + item.key();
    if (!space.path_of(name)) throw UserError("there is no parameter '{}'{}", name, did_you_mean(name, space.names()));
    const Parameter* parameter = space.find(name);
    if (!parameter) {
      collect_given(space, *item, name, given, named);
      continue;
    }
    if (find_value(given, parameter->path)) throw UserError("'{}' is given twice", name);
    set_value(given, parameter->path, checked_value(*parameter, *item));
    named.push_back(parameter);
  }
}

// Why the completed trial is not what was asked for, or nothing.
std::string complaint_about(const Space::Completion& trial, const Json& given,
                            const std::vector<const Parameter*>& named) {
  if (const auto& objection = trial.objection) {
    if (objection->error.empty()) return fmt::format("it breaks the constraint \"{}\"", objection->expression->text());
    return fmt::format("in \"{}\", {}", objection->expression->text(), objection->error);
  }
  for (const Parameter* parameter : named) {
    const Json* value = find_value(trial.params, parameter->path);
    if (!value) return fmt::format("'{}' is given, but its 'when' does not hold", dotted(parameter->path));
    if (*value != *find_value(given, parameter->path)) {
      return fmt::format("'{}' is derived from other parameters: leave it out", dotted(parameter->path));
    }
  }
  return "";
}

}  // namespace

Json complete_params(const Spec& spec, const Json& partial, TrialId id) {
  Json given = Json::object();
  std::vector<const Parameter*> named;
  collect_given(spec.space, partial, "", given, named);
  const std::size_t draws = 100'000 / (1 + spec.space.dimensions().size());
  for (std::size_t attempt = 0;; ++attempt) {
    Space::Completion trial =
        spec.space.complete(given, spec.space.draw_raw(derive_seed(derive_seed(spec.seed, id), attempt)));
    const std::string complaint = complaint_about(trial, given, named);
    if (complaint.empty()) return std::move(trial.params);
    if (attempt == draws) throw UserError("{}", complaint);
  }
}

}  // namespace sweep
