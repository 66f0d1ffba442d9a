#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <cstdlib>

#include "cli/commands.h"
#include "cli/folders.h"
#include "cli/winners.h"
#include "scheduler/program.h"
#include "support/error.h"
#include "trial_runner/gpus.h"

namespace sweep {
namespace {

bool holds_engine_model(const fs::path& folder) { return fs::exists(folder / "model.json"); }

// `dir` is a sweep, or a checkpoint that was exported from one.
fs::path find_model(const std::string& dir, std::optional<TrialId> trial) {
  if (!dir.empty() && !trial && holds_engine_model(dir)) return dir;
  const StoreReader store(find_sweep(dir));
  const Headline headline = Headline::load(store);
  if (headline.metrics.empty())
    throw UserError("this sweep has no metric, so no trial is best; name a checkpoint's folder");
  const std::vector<Winner> winners =
      trial ? std::vector{with_checkpoint(store, require_trial(store, *trial), Scrutiny::checksum)}
            : read_winners(store, headline, 1, Scrutiny::checksum);
  if (winners.empty()) throw std::runtime_error(explain_no_winner(store));
  const Winner& winner = winners.front();
  if (!winner.checkpoint) {
    throw std::runtime_error(
        fmt::format("trial {} has no checkpoint of its best step: {}", winner.trial.id, winner.why_no_checkpoint));
  }
  fs::path folder = store.folder() / winner.checkpoint->path;
  if (!holds_engine_model(folder)) {
    throw UserError("only a model trained by `engine:` can predict here; your own program can load {}",
                    folder.string());
  }
  return folder;
}

std::string predicting_gpu(const std::optional<std::string>& gpus) {
  if (!gpus) return "";
  Nvml driver;
  const GpuChoice choice = find_gpus(driver, std::getenv("CUDA_VISIBLE_DEVICES"), gpus);
  if (choice.gpus.empty()) throw UserError("--gpus is '{}', but there is no GPU", *gpus);
  return choice.gpus.front().id;
}

}  // namespace

int predict_command(const Options& options) {
  if (options.words.empty() || options.words.size() > 2) {
    throw UserError("give the file of new rows, after the sweep's folder if you name one");
  }
  const fs::path model = find_model(options.words.size() == 2 ? options.words.front() : "", options.trial);
  // The engine inherits this lock, which keeps a running sweep from deleting the checkpoint.
  const Descriptor lock = open_file(model, O_RDONLY | O_DIRECTORY);
  ::flock(lock.get(), LOCK_SH);
  ::fcntl(lock.get(), F_SETFD, 0);

  ::setenv("CUDA_VISIBLE_DEVICES", predicting_gpu(options.changes.gpus).c_str(), 1);
  const fs::path engine = engine_path();
  std::vector<const char*> argv{engine.c_str(), "predict"};
  if (options.json) argv.push_back("--json");
  argv.insert(argv.end(), {"--", model.c_str(), options.words.back().c_str(), nullptr});
  ::execv(engine.c_str(), const_cast<char* const*>(argv.data()));
  throw_errno("cannot start {}", engine.string());
}

}  // namespace sweep
