#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>

namespace sweep {

// A C++ program's link to the sweep that started it. Use it from one thread.
//
//   auto trial = sweep::Trial::connect();
//   if (trial.restore_dir) load(model, *trial.restore_dir / "state");
//   for (auto epoch = trial.step; epoch < 30; ++epoch) {
//     const double loss = train_one_epoch(model);
//     if (!trial.report({{"val_loss", loss}}, [&](const auto& folder) { save(model, folder / "state"); })) break;
//   }
class Trial {
 public:
  using Metrics = std::map<std::string, double>;
  // Writes all that is needed to go on into an empty folder.
  using Save = std::function<void(const std::filesystem::path& folder)>;

  // Outside a sweep the program still runs, with `defaults` as its parameters, and nothing is recorded.
  static Trial connect(nlohmann::json defaults = nlohmann::json::object());

  Trial(Trial&& other) noexcept;
  Trial& operator=(Trial&& other) noexcept;
  ~Trial();

  // Promises that each of `count` processes reports every step, so that a checkpoint waits for all of them.
  void join(int own_rank, int count);

  // Records metrics, and calls `save` if the sweep wants a checkpoint now. Returns false when the trial is paused or
  // stopped: the program should then exit with status 0.
  [[nodiscard]] bool report(const Metrics& metrics, const Save& save = nullptr);

  // Lets a pause or a timed checkpoint happen inside a long step, at the cost of one system call. Returns as `report`.
  [[nodiscard]] bool poll(const Save& save = nullptr);

  std::int64_t id = 0;  // 0 outside a sweep
  int repeat = 0;       // from 0
  std::uint32_t seed = 0;
  nlohmann::json params;
  std::filesystem::path dir = ".";  // the trial's own folder
  std::int64_t step = 0;            // steps done, in this process and before it
  std::optional<std::filesystem::path> restore_dir;
  int rank = 0;  // among the processes that train together; rank 0's reports count
  int ranks = 1;

 private:
  class Channel;

  Trial();
  bool exchange(nlohmann::json message, const Save& save);

  std::unique_ptr<Channel> channel_;
  bool has_joined_ = false;
};

}  // namespace sweep
