#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <vector>

#include "engine/data/data_options.h"

namespace sweep::engine {

// Fills a buffer, and returns less than its size only at the end. Throws ConfigError for a damaged file.
using ByteSource = std::function<std::size_t(void* buffer, std::size_t size)>;

// A file, plain or compressed with gzip.
ByteSource open_bytes(const DataFile& file);

// An array in an .npz archive: the one that `file` names, else the only one, else the first of `usual_names` there.
ByteSource open_archived_array(const DataFile& file, const std::vector<std::string>& usual_names);

}  // namespace sweep::engine
