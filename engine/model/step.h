#pragma once

// Turns an architecture into the operations of one batch.

#include <cstdint>
#include <map>
#include <vector>

#include "engine/backend/backend.h"
#include "engine/model/architecture.h"

namespace sweep::engine {

// Hands out parts of one block of device memory, for values that last no longer than a step.
class Arena {
 public:
  // Without a block, it only counts what a step would need.
  explicit Arena(void* block = nullptr);

  void* take(Index bytes);
  // Operations planned after this may reuse the part.
  void give_back(void* part);
  Index used() const { return used_; }

 private:
  std::uintptr_t start_;
  Index used_ = 0;
  std::map<void*, Index> sizes_;
  std::multimap<Index, void*> free_;
};

// What one replica does of one batch.
struct Share {
  Index batch_rows = 0;
  Index first_row = 0;
  Index rows = 0;
  int replicas = 1;
  // A batch with fewer rows than there are replicas is done whole by each, and counted by the first.
  int copies = 1;
  bool counts = true;

  static Share of(Index batch_rows, int rank, int replicas);
};

// Device addresses, and what else a step is made from. Those that a kind of step does not use may be null.
struct StepContext {
  const Architecture* architecture = nullptr;
  Precision precision = Precision::fp32;
  Share share;
  StepState* state = nullptr;
  float* parameters = nullptr;
  float* statistics = nullptr;

  SourceType input_type = SourceType::float32;
  const void* inputs = nullptr;
  const float* input_offset = nullptr;  // for each value of a row
  const float* input_scale = nullptr;
  const std::int32_t* order = nullptr;

  LossKind loss = LossKind::cross_entropy;
  const void* targets = nullptr;  // labels or numbers, as the loss needs

  float* gradients = nullptr;
  float* first_moment = nullptr;
  float* second_moment = nullptr;
  Optimizer optimizer;
  Schedule schedule;
  std::uint64_t dropout_seed = 0;
};

// Each moves the cursor past the batch. The first two add to the state's sums.
std::vector<Operation> training_step(const StepContext& context, Arena& arena);
std::vector<Operation> validation_step(const StepContext& context, Arena& arena);
std::vector<Operation> prediction_step(const StepContext& context, Arena& arena, float* outputs);

}  // namespace sweep::engine
