#include "engine/training/replica.h"

#include <algorithm>

#include "engine/data/config_error.h"

namespace sweep::engine {
namespace {

constexpr std::array both_phases = {Phase::training, Phase::validation};

bool has_batch_norm(const Architecture& architecture) { return architecture.statistics_length > 0; }

std::vector<Operation> step_of(Phase phase, const StepContext& context, Arena& arena) {
  return phase == Phase::training ? training_step(context, arena) : validation_step(context, arena);
}

// A value for each channel becomes one for each value of a row.
std::vector<float> repeat_to(const std::vector<float>& values, Index size) {
  std::vector<float> repeated(size);
  for (std::size_t i = 0; i < repeated.size(); ++i) repeated[i] = values[i % values.size()];
  return repeated;
}

void reject_lone_values(const std::vector<Layer>& layers) {
  for (const Layer& layer : layers) {
    if (layer.kind == LayerKind::batch_norm && layer.input.pixels() == 1) {
      throw ConfigError(layer.pointer, "batch_norm on a vector needs batches of at least 2 rows, and these have 1");
    }
    reject_lone_values(layer.body);
    reject_lone_values(layer.shortcut);
  }
}

}  // namespace

Plan::Plan(Config checked, DataShape shape)
    : config(std::move(checked)),
      data(std::move(shape)),
      architecture(parse_architecture(config.model, data.input, data.outputs)) {
  if (std::min(config.batch_size, data.training_rows) == 1) reject_lone_values(architecture.layers);
}

Index Plan::rows(Phase phase) const {
  if (phase == Phase::validation) return data.validation_rows;
  // A last batch of one row has no variance, and would spoil the running one just before validation.
  const bool lone_row = data.training_rows > 1 && data.training_rows % config.batch_size == 1;
  return data.training_rows - (lone_row && has_batch_norm(architecture) ? 1 : 0);
}

std::vector<Index> Plan::batch_sizes(Phase phase) const {
  std::vector<Index> sizes;
  if (rows(phase) >= config.batch_size) sizes.push_back(config.batch_size);
  if (rows(phase) % config.batch_size != 0) sizes.push_back(rows(phase) % config.batch_size);
  return sizes;
}

Index Plan::length(Array array) const {
  const bool adam = config.optimizer.kind != OptimizerKind::sgd;
  if (array == Array::statistics) return architecture.statistics_length;
  if (array == Array::first_moment && !adam && config.optimizer.momentum == 0) return 0;
  if (array == Array::second_moment && !adam) return 0;
  return architecture.parameter_length;
}

Index Plan::arena_bytes(Precision precision, int rank, int replicas) const {
  Index most = 0;
  for (const Phase phase : both_phases) {
    for (const Index size : batch_sizes(phase)) {
      Arena counter;
      step_of(phase, {.architecture = &architecture, .precision = precision, .share = Share::of(size, rank, replicas)},
              counter);
      most = std::max(most, counter.used());
    }
  }
  return most;
}

ResidentInputs::ResidentInputs(Backend& backend, const Dataset& dataset, const Rows& rows)
    : type_(dataset.shape.input_type == InputType::uint8 ? SourceType::uint8 : SourceType::float32),
      inputs_(backend.make_resident(rows.inputs)),
      offset_(backend, repeat_to(dataset.scaling.input_offset, dataset.shape.input_values())),
      scale_(backend, repeat_to(dataset.scaling.input_factor, dataset.shape.input_values())) {}

void ResidentInputs::attach(StepContext& context) const {
  context.input_type = type_;
  context.inputs = inputs_.get();
  context.input_offset = offset_.data();
  context.input_scale = scale_.data();
}

Replica::Replica(Backend& backend, const Plan& plan, const Dataset& dataset, int rank, int replicas)
    : backend_(backend),
      plan_(plan),
      rank_(rank),
      replicas_(replicas),
      state_(backend, 1),
      order_(backend, plan.data.training_rows),
      arena_(backend, plan.arena_bytes(backend.precision(), rank, replicas)) {
  for (std::size_t i = 0; i < arrays_.size(); ++i) arrays_[i] = {backend, plan.length(static_cast<Array>(i))};
  for (const Phase phase : both_phases) {
    const Rows& rows = phase == Phase::training ? dataset.training : dataset.validation;
    if (rows.count == 0) continue;
    const auto targets = rows.classes.empty() ? std::as_bytes(rows.numbers) : std::as_bytes(rows.classes);
    splits_.emplace(phase, Split{ResidentInputs(backend, dataset, rows), backend.make_resident(targets)});
  }
}

void Replica::compile(std::uint64_t dropout_seed) {
  StepContext context{.architecture = &plan_.architecture,
                      .precision = backend_.precision(),
                      .state = state_.data(),
                      .parameters = array(Array::parameters).data(),
                      .statistics = array(Array::statistics).data(),
                      .loss = plan_.config.loss,
                      .gradients = array(Array::gradients).data(),
                      .first_moment = array(Array::first_moment).data(),
                      .second_moment = array(Array::second_moment).data(),
                      .optimizer = plan_.config.optimizer,
                      .schedule = plan_.config.schedule(plan_.steps_per_epoch()),
                      .dropout_seed = dropout_seed};
  for (auto& [phase, split] : splits_) {
    split.inputs.attach(context);
    context.targets = split.targets.get();
    context.order = phase == Phase::training ? order_.data() : nullptr;
    for (const Index size : plan_.batch_sizes(phase)) {
      context.share = Share::of(size, rank_, replicas_);
      Arena arena(arena_.data());
      split.programs[size] = backend_.compile(step_of(phase, context, arena));
    }
  }
}

void Replica::run(Phase phase, Index first_row, Index end_row) {
  const Index size = plan_.config.batch_size;
  for (Index row = first_row; row < end_row; row += size)
    splits_.at(phase).programs.at(std::min(size, end_row - row))->run();
  backend_.synchronize();
}

StepState Replica::state() const {
  StepState state;
  state_.download({&state, 1});
  return state;
}

}  // namespace sweep::engine
