#include "scheduler/search/pareto.h"

#include <algorithm>
#include <cmath>
#include <tuple>

#include "scheduler/spec/dominance.h"

namespace sweep {

std::vector<std::size_t> pareto_front(const std::vector<std::vector<double>>& losses) {
  std::vector<std::size_t> order;
  for (std::size_t i = 0; i < losses.size(); ++i) {
    const bool has_nan = std::ranges::any_of(losses[i], [](double loss) { return std::isnan(loss); });
    if (!losses[i].empty() && !has_nan) order.push_back(i);
  }
  std::ranges::sort(order,
                    [&](std::size_t a, std::size_t b) { return std::tie(losses[a], a) < std::tie(losses[b], b); });

  // In this order only an earlier row can dominate; with up to two objectives, the front's last row does if any does.
  std::vector<std::size_t> front;
  for (const std::size_t row : order) {
    const auto end = losses[row].size() <= 2 && !front.empty() ? front.rbegin() + 1 : front.rend();
    const auto beats_row = [&](std::size_t other) { return dominates(losses[other], losses[row]); };
    if (std::none_of(front.rbegin(), end, beats_row)) front.push_back(row);
  }
  return front;
}

}  // namespace sweep
