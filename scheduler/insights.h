#pragma once

#include <vector>

#include "scheduler/search/importance.h"
#include "store/store_reader.h"

namespace sweep {

// What a sweep's results say about its parameters.
struct Insights {
  static Insights load(const StoreReader& store);

  std::vector<Importance> importance;
  std::vector<RangeEdge> edges;
};

}  // namespace sweep
