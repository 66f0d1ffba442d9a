#pragma once

#include <cstddef>
#include <vector>

namespace sweep {

// The indices of the rows that no other row dominates, ordered by their losses. Lower is better, and equal rows stand
// or fall together. A row that is empty or has a NaN is never on the front.
std::vector<std::size_t> pareto_front(const std::vector<std::vector<double>>& losses);

}  // namespace sweep
