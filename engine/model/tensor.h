#pragma once

#include <array>
#include <string>
#include <vector>

#include "engine/backend/operations.h"

namespace sweep::engine {

// A model's values lie in two flat arrays of floats.
enum class Store {
  parameters,  // learned; their gradients and the optimizer's moments are laid out alike
  statistics,  // batch norm's running means and variances
};

// One named part of a store. Files hold it in PyTorch's layout, and devices in the layout of operations.h.
struct Tensor {
  struct Axis {
    Index size = 1;
    Index stride = 0;  // on the device
  };

  std::string name;          // its key in the state_dict of the same nn.Sequential
  std::vector<Index> shape;  // in files
  std::array<Axis, 4> axes;  // from the slowest to the fastest in files
  float initial_center = 0;  // new values are uniform within the radius of the centre
  float initial_radius = 0;
  Store store = Store::parameters;
  Index offset = 0;

  Index size() const;
  // Each takes and gives size() values.
  void to_file_layout(const float* device, float* file) const;
  void to_device_layout(const float* file, float* device) const;
  void initialize(std::uint64_t seed, float* device) const;
};

}  // namespace sweep::engine
