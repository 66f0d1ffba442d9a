#pragma once

// The two loops that all kernels are made of: over elements, and down the columns of a matrix.
//
// A block is an object with `Shared`, `phases` and `operator()(phase, block, thread, shared)`. Its threads wait for
// each other between phases, and blocks never wait for each other. So plain loops on a CPU can run it too, as the tests
// do.

#include <algorithm>
#include <bit>
#include <cstdint>
#include <stdexcept>
#include <string>

#include "engine/cuda/kernels.h"

namespace sweep::engine::cuda {

constexpr unsigned block_threads = 256;

// Defined by the file that includes this one.
template <typename Block>
void launch_blocks(const Block& block, unsigned blocks, cudaStream_t stream);

// Kernels count in 32 bits, where a GPU is several times as fast.
inline unsigned checked_count(Index count) {
  if (count < Index{1} << 31) return static_cast<unsigned>(count);
  throw std::runtime_error("a tensor has " + std::to_string(count) +
                           " values, but on a GPU it must have fewer than 2^31; use a smaller batch or layer");
}

constexpr Index divide_up(Index count, Index size) { return (count + size - 1) / size; }

// Divides numbers below 2^31 by multiplying (Granlund and Montgomery, 1994). A GPU has no integer division.
class Divisor {
 public:
  explicit Divisor(Index value)
      : value_(checked_count(value)),
        shift_(std::bit_width(value_ - 1)),
        multiplier_(static_cast<unsigned>((((std::uint64_t{1} << shift_) - value_) << 32) / value_ + 1)) {}

  // Leaves the quotient in `number`, and returns the remainder.
  __device__ int take(unsigned& number) const {
    const unsigned whole = number;
    number = (static_cast<unsigned>((std::uint64_t{whole} * multiplier_) >> 32) + whole) >> shift_;
    return static_cast<int>(whole - number * value_);
  }

 private:
  unsigned value_;
  unsigned shift_;
  unsigned multiplier_;
};

struct Place {
  int row;
  int y;
  int x;
  int channel;
};

// Between an element's index in a batch and its place.
class Grid {
 public:
  explicit Grid(const Shape& shape)
      : height_(static_cast<int>(shape.height)),
        width_(static_cast<int>(shape.width)),
        channels_(static_cast<int>(shape.channels)),
        by_height_(shape.height),
        by_width_(shape.width),
        by_channels_(shape.channels) {}

  __device__ Place place(unsigned index) const {
    const int channel = by_channels_.take(index);
    const int x = by_width_.take(index);
    const int y = by_height_.take(index);
    return {static_cast<int>(index), y, x, channel};
  }

  __device__ bool has(int y, int x) const { return y >= 0 && y < height_ && x >= 0 && x < width_; }

  // Of the pixel at `y` and `x` in the row and channel of `place`.
  __device__ int index(const Place& place, int y, int x) const {
    return ((place.row * height_ + y) * width_ + x) * channels_ + place.channel;
  }

 private:
  int height_;
  int width_;
  int channels_;
  Divisor by_height_;
  Divisor by_width_;
  Divisor by_channels_;
};

template <typename Real>
__device__ float load(const void* values, unsigned index) {
  return static_cast<float>(static_cast<const Real*>(values)[index]);
}

template <typename Real>
__device__ void store(void* values, unsigned index, float value) {
  static_cast<Real*>(values)[index] = static_cast<Real>(value);
}

// ---- Elements

template <typename Body>
struct ElementBlock {
  using Shared = char;
  static constexpr int phases = 1;

  unsigned count;
  Body body;

  __device__ void operator()(int /*phase*/, unsigned block, unsigned thread, Shared& /*shared*/) const {
    const unsigned index = block * block_threads + thread;
    if (index < count) body(index);
  }
};

template <typename Body>
void for_each(const KernelQueue& queue, Index count, const Body& body) {
  launch_blocks(ElementBlock<Body>{checked_count(count), body}, static_cast<unsigned>(divide_up(count, block_threads)),
                queue.stream);
}

// ---- Sums

// Most sums come in pairs. They use no atomics, so the order of additions depends only on the sizes.
struct SumPair {
  double first;
  double second;

  __device__ void add(const SumPair& other) {
    first += other.first;
    second += other.second;
  }
};

// Arrays by column, any of which may be null.
struct SumTargets {
  double* first = nullptr;
  double* second = nullptr;
  float* first_float = nullptr;
  float* second_float = nullptr;
  bool adds = false;  // to `first` and `second`

  __device__ void put(unsigned column, const SumPair& sums) const {
    if (first != nullptr) first[column] = (adds ? first[column] : 0) + sums.first;
    if (second != nullptr) second[column] = (adds ? second[column] : 0) + sums.second;
    if (first_float != nullptr) first_float[column] = static_cast<float>(sums.first);
    if (second_float != nullptr) second_float[column] = static_cast<float>(sums.second);
  }
};

// A block sums one slice of the rows for one tile of the columns. Neighbouring threads take neighbouring columns.
struct SumLayout {
  unsigned rows;
  unsigned columns;
  unsigned tile_bits;
  unsigned tiles;
  unsigned slices = 1;

  SumLayout(Index row_count, Index column_count, unsigned widest_tile)
      : rows(checked_count(row_count)),
        columns(checked_count(column_count)),
        tile_bits(std::bit_width(std::min(columns, widest_tile) - 1)),
        tiles(static_cast<unsigned>(divide_up(columns, 1U << tile_bits))) {}

  constexpr unsigned rows_at_once() const { return block_threads >> tile_bits; }
};

template <typename Term>
struct SumBlock {
  using Shared = SumPair[block_threads];
  static constexpr int halvings = 8;
  static constexpr int phases = halvings + 2;
  static_assert(block_threads == 1 << halvings);

  SumLayout layout;
  Term term;
  SumTargets targets;
  SumPair* partial_sums;  // [slices, columns], used instead of `targets` when there are several slices

  __device__ void operator()(int phase, unsigned block, unsigned thread, Shared& shared) const {
    const unsigned tile_width = 1U << layout.tile_bits;
    const unsigned slice = block / layout.tiles;
    const unsigned column = block % layout.tiles * tile_width + (thread & (tile_width - 1));
    if (phase == 0) {
      shared[thread] = column < layout.columns ? sum_rows(slice, thread >> layout.tile_bits, column) : SumPair{};
    } else if (phase <= halvings) {
      const unsigned half = block_threads >> phase;
      if (half >= tile_width && thread < half) shared[thread].add(shared[thread + half]);
    } else if (thread < tile_width && column < layout.columns) {
      if (layout.slices == 1) {
        targets.put(column, shared[thread]);
      } else {
        partial_sums[slice * layout.columns + column] = shared[thread];
      }
    }
  }

  __device__ SumPair sum_rows(unsigned slice, unsigned first, unsigned column) const {
    const unsigned step = layout.slices * layout.rows_at_once();
    SumPair sums{};
    for (unsigned row = slice * layout.rows_at_once() + first; row < layout.rows; row += step)
      sums.add(term(row, column));
    return sums;
  }
};

struct PartialSum {
  const SumPair* sums;
  unsigned columns;

  __device__ SumPair operator()(unsigned slice, unsigned column) const { return sums[slice * columns + column]; }
};

// Sums term(row, column), a SumPair, over the rows. A thread takes about `rows_per_thread`, while blocks are few.
template <typename Term>
void sum_columns(const KernelQueue& queue, Index rows, Index columns, const SumTargets& targets, const Term& term,
                 Index rows_per_thread = 16) {
  constexpr unsigned widest_tile = 32;
  constexpr Index most_sliced_blocks = kernel_workspace_bytes / sizeof(SumPair) / widest_tile;
  checked_count(rows * columns);
  // Narrow tiles put more threads on each column, which spares a short matrix the second launch.
  SumLayout layout(rows, columns, rows <= 512 ? 8 : widest_tile);
  layout.slices = static_cast<unsigned>(std::max<Index>(
      1, std::min(divide_up(rows, layout.rows_at_once() * rows_per_thread), most_sliced_blocks / layout.tiles)));
  auto* partial_sums = static_cast<SumPair*>(queue.workspace);
  launch_blocks(SumBlock<Term>{layout, term, targets, partial_sums}, layout.tiles * layout.slices, queue.stream);
  if (layout.slices == 1) return;
  const SumLayout rest(layout.slices, columns, 2);
  launch_blocks(SumBlock<PartialSum>{rest, {partial_sums, layout.columns}, targets, nullptr}, rest.tiles, queue.stream);
}

}  // namespace sweep::engine::cuda
