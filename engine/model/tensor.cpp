#include "engine/model/tensor.h"

#include <algorithm>

#include "engine/backend/formulas.h"
#include "support/random.h"

namespace sweep::engine {
namespace {

// Calls visit(place in the file, place on the device) for each value. A dense weight is transposed between the two, so
// the first axis is walked a cache line at a time.
template <typename Visit>
void walk_layouts(const std::array<Tensor::Axis, 4>& axes, Visit visit) {
  constexpr Index line = 16;
  const auto& [a, b, c, d] = axes;
  const Index slice = b.size * c.size * d.size;
  for (Index first = 0; first < a.size; first += line) {
    const Index last = std::min(a.size, first + line);
    Index file = 0;
    for (Index j = 0; j < b.size; ++j) {
      for (Index k = 0; k < c.size; ++k) {
        for (Index l = 0; l < d.size; ++l, ++file) {
          const Index device = j * b.stride + k * c.stride + l * d.stride;
          for (Index i = first; i < last; ++i) visit(i * slice + file, i * a.stride + device);
        }
      }
    }
  }
}

}  // namespace

Index Tensor::size() const { return axes[0].size * axes[1].size * axes[2].size * axes[3].size; }

void Tensor::to_file_layout(const float* device, float* file) const {
  walk_layouts(axes, [&](Index in_file, Index on_device) { file[in_file] = device[on_device]; });
}

void Tensor::to_device_layout(const float* file, float* device) const {
  walk_layouts(axes, [&](Index in_file, Index on_device) { device[on_device] = file[in_file]; });
}

void Tensor::initialize(std::uint64_t seed, float* device) const {
  const std::uint64_t stream = derive_seed(seed, static_cast<std::uint64_t>(offset));
  const Index count = size();
  for (Index i = 0; i < count; ++i) {
    const auto bits = static_cast<std::int32_t>(
        scramble(scramble(static_cast<std::uint32_t>(stream + static_cast<std::uint64_t>(i))) ^
                 static_cast<std::uint32_t>(stream >> 32)));
    device[i] = initial_center + initial_radius * 0x1p-31F * static_cast<float>(bits);
  }
}

}  // namespace sweep::engine
