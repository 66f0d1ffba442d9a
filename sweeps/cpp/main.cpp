// One trial: descends Rosenbrock's valley with momentum, and can be paused after any epoch.

#include <sweep/trial.h>

#include <fstream>

namespace {

struct Walker {
  double x = -1.2;
  double y = 1;
  double speed_x = 0;
  double speed_y = 0;

  double loss() const { return (1 - x) * (1 - x) + 100 * (y - x * x) * (y - x * x); }

  void step(double lr, double momentum) {
    speed_x = momentum * speed_x + lr * (2 * (1 - x) + 400 * x * (y - x * x));
    speed_y = momentum * speed_y - lr * 200 * (y - x * x);
    x += speed_x;
    y += speed_y;
  }
};

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Walker, x, y, speed_x, speed_y)

}  // namespace

int main() {
  auto trial = sweep::Trial::connect({{"lr", 1e-4}, {"momentum", 0.9}});
  const double lr = trial.params.at("lr");
  const double momentum = trial.params.at("momentum");

  Walker walker;
  if (trial.restore_dir) nlohmann::json::parse(std::ifstream(*trial.restore_dir / "walker.json")).get_to(walker);
  const auto save = [&](const std::filesystem::path& folder) {
    std::ofstream file(folder / "walker.json");
    file.exceptions(std::ios::failbit | std::ios::badbit);
    file << nlohmann::json(walker) << std::flush;
  };

  for (auto epoch = trial.step; epoch < 10; ++epoch) {
    for (int i = 0; i < 200; ++i) walker.step(lr, momentum);
    if (!trial.report({{"loss", walker.loss()}}, save)) break;
  }
}
