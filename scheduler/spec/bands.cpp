#include "scheduler/spec/bands.h"

#include <algorithm>
#include <cmath>

namespace sweep {

std::vector<Step> hyperband_bands(const EarlyTerminate& rule) {
  constexpr int kMostBands = 100;
  std::vector<Step> bands;
  for (int k = 0; k < (rule.max_iter ? std::min(rule.band_count, kMostBands) : kMostBands); ++k) {
    const double band = rule.max_iter ? static_cast<double>(*rule.max_iter) / std::pow(rule.eta, k + 1)
                                      : static_cast<double>(rule.min_iter.value_or(1)) * std::pow(rule.eta, k);
    if (band >= 1 && band < 1e18) bands.push_back(static_cast<Step>(band));
  }
  std::ranges::sort(bands);
  bands.erase(std::unique(bands.begin(), bands.end()), bands.end());
  return bands;
}

}  // namespace sweep
