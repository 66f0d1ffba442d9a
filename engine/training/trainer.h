#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "engine/training/checkpoint.h"
#include "engine/training/replica.h"

namespace sweep::engine {

// Where a trainer's first weights come from. With neither path they are drawn from the seed.
struct Start {
  std::uint64_t seed = 0;
  std::optional<fs::path> checkpoint;  // goes on exactly from there, with the checkpoint's seed
  std::optional<fs::path> weights;     // a state_dict in a safetensors file
};

struct EpochResult {
  std::map<std::string, double> metrics;
  Index rows = 0;  // trained on by this call, and the time that it took without validation
  double seconds = 0;
};

// Trains one model on a group of replicas, each of which does a share of every batch.
class Trainer {
 public:
  Trainer(Config config, Dataset dataset, BackendGroup backends, const Start& start);
  Trainer(const Trainer&) = delete;
  Trainer& operator=(const Trainer&) = delete;

  // Finishes the current epoch and validates. `keep_going` is called between batches, after the first and then many
  // times a second, and may call save(). When it returns false so does this, with nothing; a later call goes on.
  std::optional<EpochResult> run_epoch(const std::function<bool()>& keep_going);

  void save(const fs::path& folder) const;

  const Plan& plan() const { return plan_; }
  const Progress& progress() const { return progress_; }
  const Replica& replica(std::size_t rank) const { return replicas_[rank]; }
  // "CPU (AVX2, 4 threads)", "2 x NVIDIA H100".
  std::string devices() const;

 private:
  void load(const Start& start);
  void shuffle() const;
  // Keeps `rows` and `loss_sum` up to date. Returns whether it reached the phase's end.
  bool run_phase(Phase phase, Index& rows, double& loss_sum, const std::function<bool()>& keep_going);
  void on_all_replicas(const std::function<void(Replica&)>& work);
  StepState totals() const;

  Dataset dataset_;
  Plan plan_;
  BackendGroup backends_;
  std::vector<Replica> replicas_;
  Progress progress_;
  Index slice_batches_ = 1;  // run between two calls of keep_going
};

}  // namespace sweep::engine
