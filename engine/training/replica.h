#pragma once

#include <array>
#include <map>
#include <memory>

#include "engine/data/dataset.h"
#include "engine/model/config.h"
#include "engine/model/step.h"
#include "engine/training/device_array.h"

namespace sweep::engine {

// The flat arrays of floats that a replica holds.
enum class Array { parameters, statistics, gradients, first_moment, second_moment };

constexpr Array array_of(Store store) { return store == Store::parameters ? Array::parameters : Array::statistics; }

enum class Phase { training, validation };

// What a trial computes, wherever it runs.
struct Plan {
  Config config;
  DataShape data;
  Architecture architecture;

  // Throws ConfigError.
  Plan(Config config, DataShape data);

  // Rows that an epoch goes through.
  Index rows(Phase phase) const;
  Index steps_per_epoch() const { return (rows(Phase::training) + config.batch_size - 1) / config.batch_size; }
  // The sizes of its batches: the usual one and that of the last.
  std::vector<Index> batch_sizes(Phase phase) const;
  // In floats; 0 for an array that the optimizer does not need.
  Index length(Array array) const;
  // What one replica needs for activations and their gradients.
  Index arena_bytes(Precision precision, int rank, int replicas) const;
};

// Input rows on a device, with their scaling.
class ResidentInputs {
 public:
  ResidentInputs(Backend& backend, const Dataset& dataset, const Rows& rows);
  void attach(StepContext& context) const;

 private:
  SourceType type_;
  Memory inputs_;
  DeviceArray<float> offset_;
  DeviceArray<float> scale_;
};

// One copy of the model, its optimizer and its data, on one device. Its arguments must outlive it.
class Replica {
 public:
  Replica(Backend& backend, const Plan& plan, const Dataset& dataset, int rank, int replicas);

  // The replicas of a group call these two at the same time.
  void compile(std::uint64_t dropout_seed);
  // Runs the batches from the cursor, which must be at `first_row`, up to `end_row`, and waits for them.
  void run(Phase phase, Index first_row, Index end_row);

  const DeviceArray<float>& array(Array array) const { return arrays_[static_cast<std::size_t>(array)]; }
  StepState state() const;
  void set_state(const StepState& state) const { state_.upload({&state, 1}); }
  void set_order(std::span<const std::int32_t> order) const { order_.upload(order); }

 private:
  struct Split {
    ResidentInputs inputs;
    Memory targets;
    std::map<Index, std::unique_ptr<Program>> programs;  // by the batch's rows
  };

  Backend& backend_;
  const Plan& plan_;
  int rank_;
  int replicas_;
  std::array<DeviceArray<float>, 5> arrays_;
  DeviceArray<StepState> state_;
  DeviceArray<std::int32_t> order_;
  DeviceArray<std::byte> arena_;
  std::map<Phase, Split> splits_;
};

}  // namespace sweep::engine
