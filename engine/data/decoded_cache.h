#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "engine/data/dataset.h"

namespace sweep::engine {

// The training rows and then the validation rows, in memory or in a mapped file.
struct StoredRows {
  DataShape shape;
  Rows rows;
  Json preprocessing;
  std::shared_ptr<const void> storage;
};

// Maps the file in `folder` that holds what `decode` makes of the present `sources` by this `recipe`. Where there is
// none, one caller decodes and writes it while the others wait.
StoredRows map_decoded(const fs::path& folder, const Json& recipe, const std::vector<fs::path>& sources,
                       const std::function<StoredRows()>& decode);

}  // namespace sweep::engine
