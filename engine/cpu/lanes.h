#pragma once

// Vectors by name, for the kernels that must keep a block of values in registers.

#include <algorithm>
#include <type_traits>

#include "engine/cpu/loops.h"

namespace sweep::engine::cpu {

constexpr Index lane_count(Vectors vectors) {
  return vectors == Vectors::avx512 ? 16 : vectors == Vectors::avx2 ? 8 : 4;
}

// One register of adjacent channels. Use it only inside Partition::run_with<vectors>.
template <Vectors vectors>
struct Lanes {
  static constexpr Index count = lane_count(vectors);
  using Value [[gnu::vector_size(count * sizeof(float)), gnu::aligned(alignof(float)), gnu::may_alias]] = float;

  static const Value& at(const float* values) { return *reinterpret_cast<const Value*>(values); }
  static Value& at(float* values) { return *reinterpret_cast<Value*>(values); }

  // The first channel of group `group`. The last group overlaps the one before, if it must.
  static Index start(Index group, Index channels) { return std::min(group * count, channels - count); }

  // Calls body(first channel) for each group. There are at least `count` channels.
  template <typename Body>
  static void for_groups(Index channels, const Body& body) {
    for (Index group = 0; group * count < channels; ++group) body(start(group, channels));
  }
};

}  // namespace sweep::engine::cpu
