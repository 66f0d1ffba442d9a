#pragma once

#include "engine/data/decoded.h"

namespace sweep::engine {

// From CSV files. A column of numbers is one input, and a column of text is one input for each of its values.
Decoded decode_tables(const DataOptions& options, TargetKind targets);

// New rows for a model that was trained on a table. Columns are found by name, and others are ignored.
Decoded decode_new_table(const DataFile& file, const Json& preprocessing);

}  // namespace sweep::engine
