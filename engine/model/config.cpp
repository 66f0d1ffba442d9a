#include "engine/model/config.h"

#include <algorithm>
#include <cmath>

#include "engine/model/fields.h"

namespace sweep::engine {
namespace {

// Settings of the other optimizers are allowed and ignored, so that the name can be swept.
Optimizer parse_optimizer(const Field& field) {
  Optimizer optimizer;
  const Field name = field.shorthand({"name", "lr", "momentum", "nesterov", "beta1", "beta2", "eps", "weight_decay"});
  optimizer.kind = static_cast<OptimizerKind>(name.choice({"sgd", "adam", "adamw"}, 1));
  optimizer.learning_rate = field["lr"].number(non_negative, optimizer.kind == OptimizerKind::sgd ? 1e-2 : 1e-3);
  optimizer.momentum = field["momentum"].number(zero_to_one, 0);
  optimizer.nesterov = field["nesterov"].flag(false);
  optimizer.beta1 = field["beta1"].number(below_one, optimizer.beta1);
  optimizer.beta2 = field["beta2"].number(below_one, optimizer.beta2);
  optimizer.epsilon = field["eps"].number(positive, optimizer.epsilon);
  optimizer.weight_decay =
      field["weight_decay"].number(non_negative, optimizer.kind == OptimizerKind::adamw ? 1e-2 : 0);
  return optimizer;
}

void parse_schedule(const Field& field, Config& config) {
  const Field name = field.shorthand({"name", "warmup", "every", "factor", "final"});
  config.schedule_kind = static_cast<ScheduleKind>(name.choice({"constant", "step", "cosine"}, 0));
  config.warmup_epochs = field["warmup"].number(non_negative, 0);
  const bool drops = config.schedule_kind == ScheduleKind::step;
  config.drop_epochs = field["every"].number(positive, drops ? std::nullopt : std::optional(1.0));
  config.drop_factor = field["factor"].number(positive, 0.1);
  config.final_share = field["final"].number(zero_to_one, 0);
}

}  // namespace

Schedule Config::schedule(Index steps_per_epoch) const {
  const auto steps = [&](double count) {
    return static_cast<Index>(std::round(std::min(count * static_cast<double>(steps_per_epoch), 1e18)));
  };
  return {.kind = schedule_kind,
          .warmup = steps(warmup_epochs),
          .total = epochs * steps_per_epoch,
          .floor = final_share,
          .every = std::max<Index>(1, steps(drop_epochs)),
          .factor = drop_factor};
}

Config parse_config(const Json& block) {
  const Field top(block, "", "engine");
  top.allow_keys(
      {"data", "model", "loss", "optimizer", "schedule", "clip_norm", "batch_size", "epochs", "shuffle", "precision"});
  if (!top["data"].given()) top["data"].reject("a mapping that names the files");
  if (!top["model"].json().is_array()) top["model"].reject("a list of layers");

  Config config{.data = top["data"].json(), .model = top["model"].json()};
  config.loss = static_cast<LossKind>(top["loss"].choice({"cross_entropy", "mse"}));
  config.optimizer = parse_optimizer(top["optimizer"]);
  config.optimizer.clip_norm = top["clip_norm"].number(non_negative, 0);
  parse_schedule(top["schedule"], config);
  config.batch_size = top["batch_size"].integer(1, 128);
  config.epochs = top["epochs"].integer(1, 10);
  config.shuffle = top["shuffle"].flag(true);
  config.precision = static_cast<Precision>(top["precision"].choice({"fp32", "bf16"}, 0));
  return config;
}

}  // namespace sweep::engine
