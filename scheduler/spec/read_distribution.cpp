#include "scheduler/spec/read_distribution.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace sweep {
namespace {

const Words kChoiceNames{"constant", "categorical", "categorical_w_probabilities"};

std::string distribution_name(const Field& field) {
  static const Words names{"constant",
                           "categorical",
                           "categorical_w_probabilities",
                           "int_uniform",
                           "uniform",
                           "q_uniform",
                           "log_uniform",
                           "log_uniform_values",
                           "q_log_uniform",
                           "q_log_uniform_values",
                           "inv_log_uniform",
                           "inv_log_uniform_values",
                           "normal",
                           "q_normal",
                           "log_normal",
                           "q_log_normal",
                           "beta",
                           "q_beta"};
  // Optuna and Ray spell it so, and mean values where the nearest name here means exponents.
  if (field.is_word("loguniform")) field.refuse("a W&B distribution", "; did you mean 'log_uniform_values'?");
  return names[field.one_of(names)];
}

void refuse_keys_beyond(const Field& parameter, const Words& keys, std::string_view form) {
  for (const std::string& key : distribution_keys()) {
    const YamlNode* item = parameter.node().find(key);
    if (item && key != "distribution" && std::ranges::find(keys, key) == keys.end()) {
      throw Mistake(item->key_where, "{} cannot have '{}' beside {}", parameter.name(), key, form);
    }
  }
}

std::vector<double> read_weights(const Field& probabilities, std::size_t value_count) {
  if (!probabilities.node().is_list() || probabilities.node().items.size() != value_count) {
    throw Mistake(probabilities.where(), "{} must be a list with one number for each value, {} in all",
                  probabilities.name(), value_count);
  }
  std::vector<double> weights;
  for (const Field& item : probabilities.one_or_more()) weights.push_back(item.number_within(0, 1));
  const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
  if (std::abs(total - 1) > 1e-4) {
    throw Mistake(probabilities.where(), "{} must add up to 1, not {:g}", probabilities.name(), total);
  }
  return weights;
}

Distribution read_choice(const Field& parameter, const std::string& name, Method method, Notices& notices) {
  const YamlNode* value = parameter.node().find("value");
  const bool is_range = !name.empty() && std::ranges::find(kChoiceNames, name) == kChoiceNames.end();
  Words keys = value ? Words{"value"} : Words{"values", "probabilities"};
  if (is_range) keys.insert(keys.end(), {"min", "max", "q", "mu", "sigma", "a", "b", "log", "step"});
  refuse_keys_beyond(parameter, keys, value ? "'value'" : "'values'");
  if (is_range || (!name.empty() && (name == "constant") != (value != nullptr))) {
    notices.add(parameter.require("distribution").where(), "{} has '{}', so it is read as a {} and not as {}",
                parameter.name(), keys[0], value ? "constant" : "choice", name);
  }
  if (value) return Distribution::constant(value->to_json(notices));

  const Field values(*parameter.node().find("values"), parameter.name() + ".values");
  if (!values.node().is_list()) values.refuse("a list", "; did you mean 'value', or to put it in [...]?");
  if (values.node().items.empty()) values.refuse("a list of at least one value");
  std::vector<double> weights;
  if (name == "categorical_w_probabilities" || parameter.find("probabilities")) {
    const Field probabilities = parameter.require("probabilities");
    weights = read_weights(probabilities, values.node().items.size());
    if (method == Method::grid) notices.add(probabilities.where(), "a grid tries each value once, whatever its weight");
  }
  return Distribution::choice(values.node().to_json(notices).get<Json::array_t>(), weights);
}

std::pair<double, double> read_bounds(const Field& parameter, bool must_be_positive) {
  const Field min = parameter.require("min");
  const Field max = parameter.require("max");
  if (must_be_positive && min.number() <= 0) min.refuse("above 0 on a logarithmic scale");
  if (min.number() >= max.number()) {
    min.refuse(fmt::format("below max ({})", max.text()),
               min.number() == max.number() ? "; a constant is 'value'" : "");
  }
  if (!std::isfinite(max.number() - min.number())) max.refuse("closer to min");
  return {min.number(), max.number()};
}

// The distributions whose bounds are powers of e.
Distribution read_exponents(const Field& parameter, const std::string& name, Notices& notices) {
  const auto [min, max] = read_bounds(parameter, false);
  const double sign = name.starts_with("inv_") ? -1 : 1;
  const double low = std::min(std::exp(sign * min), std::exp(sign * max));
  const double high = std::max(std::exp(sign * min), std::exp(sign * max));
  const std::string meaning = fmt::format("{}: the bounds of {} are exponents, so it draws from {:.5g} to {:.5g}",
                                          parameter.name(), name, low, high);
  const Location where = parameter.require("distribution").where();
  const bool are_like_values = (min > 0 && (min <= 0.1 || max <= 1)) || (min == 0 && max < 1) || max >= 32;
  if (are_like_values || low == 0 || std::isinf(high)) {
    throw Mistake(where, "{}; did you mean '{}_values', or min and max with 'log: true'?", meaning, name);
  }
  if (min >= 0) notices.add(where, "{}", meaning);
  return Distribution::log_uniform(low, high);
}

double number_or(const Field& parameter, std::string_view key, double otherwise, bool must_be_positive) {
  const std::optional<Field> field = parameter.find(key);
  if (!field) return otherwise;
  return must_be_positive ? field->number_above(0) : field->number();
}

// `base` is the name without any "q_".
Distribution read_continuous(const Field& parameter, const std::string& name, std::string_view base, bool is_log,
                             Notices& notices) {
  if (base == "beta") {
    const auto exponent = [&](std::string_view key) {
      const std::optional<Field> field = parameter.find(key);
      return field ? field->number_within(0.001, 1e6) : 1;
    };
    return Distribution::beta(exponent("a"), exponent("b"));
  }
  if (base.ends_with("normal")) {
    const auto make = base == "normal" ? Distribution::normal : Distribution::log_normal;
    Distribution result = make(number_or(parameter, "mu", 0, false), number_or(parameter, "sigma", 1, true));
    if (!std::isfinite(result.bounds().second - result.bounds().first)) {
      throw Mistake(parameter.where(), "{}: with this mu and sigma, {} overflows{}", parameter.name(), name,
                    base == "normal" ? "" : "; they describe the logarithm of the value");
    }
    return result;
  }
  if (base.ends_with("log_uniform")) return read_exponents(parameter, name, notices);
  const auto [min, max] = read_bounds(parameter, is_log);
  return is_log ? Distribution::log_uniform(min, max) : Distribution::uniform(min, max);
}

std::int64_t checked_count(const Field& parameter, double count) {
  if (!(count <= Distribution::kMaxLevels)) {
    throw Mistake(parameter.where(), "{} has more than {:g} different values", parameter.name(),
                  Distribution::kMaxLevels);
  }
  return static_cast<std::int64_t>(count);
}

Distribution read_quantised(const Field& parameter, const Distribution& continuous, Method method, Notices& notices) {
  const double q = number_or(parameter, "q", 1, true);
  const auto [low, high] = continuous.bounds();
  checked_count(parameter, std::max(std::abs(low), std::abs(high)) / q);
  if (method == Method::grid) {
    notices.add(parameter.where(), "{}: in a grid, q_uniform stops short of max; min, max and 'step' include it",
                parameter.name());
    return Distribution::steps(low, q, checked_count(parameter, std::max(1.0, std::ceil((high - low) / q - 1e-9))));
  }
  Distribution result = continuous.quantised(q);
  if (result.levels() == 1 || (parameter.find("min") && low > 0 && result.value_of(0) == 0)) {
    notices.add(parameter.where(), "{} is rounded to multiples of {}, so it {} {}", parameter.name(), q,
                result.levels() == 1 ? "is always" : "can be", to_text(result.value_of(0)));
  }
  return result;
}

Distribution read_steps(const Field& parameter) {
  refuse_keys_beyond(parameter, {"min", "max", "step"}, "'step'");
  const auto [min, max] = read_bounds(parameter, false);
  const Field step = parameter.require("step");
  const double count = std::floor((max - min) / step.number_above(0) + 1e-9) + 1;
  if (count < 2) step.refuse("at most the distance from min to max");
  return Distribution::steps(min, step.number(), checked_count(parameter, count));
}

Distribution read_integers(const Field& parameter, bool is_log, bool is_inferred, Notices& notices) {
  read_bounds(parameter, is_log);
  const std::int64_t min = parameter.require("min").integer(-Field::kLargestInteger);
  const std::int64_t max = parameter.require("max").integer(-Field::kLargestInteger);
  checked_count(parameter, static_cast<double>(max - min));
  if (is_inferred && min == 0 && max == 1) {
    notices.add(parameter.where(), "{} is either 0 or 1, since both bounds are integers; 0.0 and 1.0 give fractions",
                parameter.name());
  }
  return is_log ? Distribution::log_integers(min, max) : Distribution::integers(min, max);
}

std::string inferred_name(const Field& parameter) {
  if (!parameter.find("min") && !parameter.find("max")) {
    throw Mistake(parameter.node().key_where, "{} needs 'value', 'values', 'min' and 'max', 'distribution' or 'expr'",
                  parameter.name());
  }
  if (parameter.find("q")) return "q_uniform";
  const bool are_integers =
      parameter.require("min").is_written_as_integer() && parameter.require("max").is_written_as_integer();
  return are_integers ? "int_uniform" : "uniform";
}

Words keys_of_range(std::string_view base, bool is_quantised) {
  Words keys = base == "beta" ? Words{"a", "b"} : base.ends_with("normal") ? Words{"mu", "sigma"} : Words{"min", "max"};
  if (base == "uniform" || base == "int_uniform" || base.ends_with("_values")) keys.emplace_back("log");
  if (is_quantised) keys.emplace_back("q");
  return keys;
}

}  // namespace

const Words& distribution_keys() {
  static const Words keys{
      "value", "values", "probabilities", "distribution", "min", "max", "log", "step", "q", "mu", "sigma", "a", "b"};
  return keys;
}

Distribution read_distribution(const Field& parameter, Method method, Notices& notices) {
  const std::optional<Field> named = parameter.find("distribution");
  std::string name = named ? distribution_name(*named) : "";
  if (parameter.node().find("value") || parameter.node().find("values")) {
    return read_choice(parameter, name, method, notices);
  }
  if (std::ranges::find(kChoiceNames, name) != kChoiceNames.end()) {
    parameter.require(name == "constant" ? "value" : "values");
  }
  if (parameter.find("step") && (!named || name == "uniform" || name == "int_uniform")) return read_steps(parameter);
  if (!named) name = inferred_name(parameter);

  const bool is_quantised = name.starts_with("q_");
  const std::string base = name.substr(is_quantised ? 2 : 0);
  refuse_keys_beyond(parameter, keys_of_range(base, is_quantised), named ? "distribution " + name : "'min' and 'max'");
  const std::optional<Field> log = parameter.find("log");
  const bool is_log = base.ends_with("_values") || (log && log->flag());
  if (log && log->flag() != is_log) log->refuse("true beside distribution " + name);
  if (method == Method::grid && (is_log || (name != "int_uniform" && name != "q_uniform"))) {
    throw Mistake(parameter.where(),
                  "a grid cannot list the values of {}, which is {}: give it 'values', or 'min', 'max' and 'step', "
                  "or use another method, such as random",
                  parameter.name(),
                  is_log         ? "a logarithmic range"
                  : is_quantised ? name
                                 : "continuous");
  }
  if (name == "int_uniform") return read_integers(parameter, is_log, !named, notices);
  Distribution continuous = read_continuous(parameter, name, base, is_log, notices);
  if (!is_quantised) return continuous;
  return read_quantised(parameter, continuous, method, notices);
}

}  // namespace sweep
