#pragma once

// The safetensors format, for float32: the header's length, a JSON header, then the values.

#include <fstream>
#include <span>
#include <string>
#include <vector>

#include "engine/backend/operations.h"
#include "support/files.h"
#include "support/json.h"

namespace sweep::engine {

struct TensorEntry {
  std::string name;
  std::vector<Index> shape;
};

// Writes one tensor at a time, so that a model is never held twice.
class SafetensorsWriter {
 public:
  SafetensorsWriter(fs::path path, const std::vector<TensorEntry>& entries);

  // Call it for each entry, in order.
  void append(std::span<const float> values);

 private:
  fs::path path_;
  Descriptor file_;
};

// Throws UserError when the file is damaged or does not hold what is asked for.
class SafetensorsReader {
 public:
  explicit SafetensorsReader(fs::path path);

  bool contains(const std::string& name) const { return header_.contains(name); }
  std::vector<std::string> names() const;
  void read(const TensorEntry& entry, std::span<float> values);

 private:
  fs::path path_;
  std::ifstream file_;
  Json header_;
  std::streamoff data_start_ = 0;
};

}  // namespace sweep::engine
