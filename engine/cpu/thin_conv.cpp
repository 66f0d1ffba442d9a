#include "engine/cpu/thin_conv.h"

#include <vector>

#include "engine/cpu/lanes.h"

namespace sweep::engine::cpu {
namespace {

// The sums in registers are `thin_block` pixels, or taps, by two groups of filters: twelve, which AVX2 has room for.
constexpr int thin_block = 6;

// A tap is one place in the window and one input channel. Each image is first copied inside a border of zeros, so that
// a tap is a fixed offset from a pixel. A plane of ones follows the copy, and makes the bias one more tap.
template <Vectors vectors>
class ThinConv {
 public:
  ThinConv(const Conv& op, Scratch& scratch)
      : op_(op),
        filters_(op.output.channels),
        pairs_(divide_up(filters_, 2 * Vector::count)),
        taps_(op.window.size * op.window.size * op.input.channels),
        line_((op.input.width + 2 * op.window.padding + 1) * op.input.channels),
        plane_(round_up((op.input.height + 2 * op.window.padding + 1) * line_, 16)),
        table_(round_up(taps_ + 1, thin_block) * pairs_ * 2 * Vector::count),
        images_(op.rows, op.output.size()),
        scratch_(scratch) {
    const Index across = op.window.size * op.input.channels;
    for (Index tap = 0; tap < taps_; ++tap) offsets_.push_back(tap / across * line_ + tap % across);
    offsets_.resize(round_up(taps_ + 1, thin_block), plane_);
    scratch.reserve(images_.parts() * (table_ + 2 * plane_) * Index{sizeof(float)});
  }

  void forward() const {
    for_table([&](Index place, Index filter, Index tap) {
      table(0)[place] = tap < taps_ ? op_.weight[filter * taps_ + tap] : op_.bias != nullptr ? op_.bias[filter] : 0;
    });
    for_lines([&](Index, const float* x, Index line) {
      for (Index pair = 0; pair < pairs_; ++pair) convolve_line(x, pair, floats(op_.y) + line);
    });
  }

  void backward(const ConvBackward& op) const {
    for (Index part = 0; part < images_.parts(); ++part) std::fill_n(table(part), table_, 0.0F);
    for_lines([&](Index part, const float* x, Index line) {
      for (Index pair = 0; pair < pairs_; ++pair) correlate_line(x, pair, floats(op.dy) + line, table(part));
    });
    for_table([&](Index place, Index filter, Index tap) {
      float sum = 0;
      for (Index part = 0; part < images_.parts(); ++part) sum += table(part)[place];
      if (tap < taps_) op.dweight[filter * taps_ + tap] = sum;
      if (tap == taps_ && op.dbias != nullptr) op.dbias[filter] = sum;
    });
  }

 private:
  using Vector = Lanes<vectors>;
  using Value = typename Vector::Value;

  // Each thread has a table of weights or of their gradients, [pair, tap, 2, lanes], and then its two planes.
  float* table(Index part) const { return scratch_.as<float>() + part * (table_ + 2 * plane_); }
  Index table_place(Index pair, Index tap) const { return (pair * std::ssize(offsets_) + tap) * 2 * Vector::count; }

  template <typename Body>
  void for_table(const Body& body) const {
    for (Index group = 0; group < 2 * pairs_; ++group) {
      for (Index tap = 0; tap <= taps_; ++tap) {
        for (Index lane = 0; lane < Vector::count; ++lane) {
          body(table_place(group / 2, tap) + group % 2 * Vector::count + lane, Vector::start(group, filters_) + lane,
               tap);
        }
      }
    }
  }

  // Calls body(part, the first window's corner in the copy, offset into y) for each line of each output image.
  template <typename Body>
  void for_lines(const Body& body) const {
    images_.run_with<vectors>([&](Index part, Index begin, Index end) {
      float* const copy = table(part) + table_;
      std::fill_n(copy, plane_, 0.0F);
      std::fill_n(copy + plane_, plane_, 1.0F);
      const Index length = op_.input.width * op_.input.channels;
      const Index border = op_.window.padding * (line_ + op_.input.channels);
      for (Index image = begin; image < end; ++image) {
        for (Index row = 0; row < op_.input.height; ++row) {
          std::copy_n(floats(op_.x) + image * op_.input.size() + row * length, length, copy + border + row * line_);
        }
        for (Index row = 0; row < op_.output.height; ++row) {
          body(part, copy + row * op_.window.stride * line_,
               image * op_.output.size() + row * op_.output.width * filters_);
        }
      }
    });
  }

  void convolve_line(const float* x, Index pair, float* y) const {
    const Index step = op_.window.stride * op_.input.channels;
    const Index width = op_.output.width;
    const Index filters = filters_;
    const Index first = Vector::start(2 * pair, filters);
    const Index second = Vector::start(2 * pair + 1, filters);
    for (Index next = 0; next < width; next += thin_block) {
      const Index column = std::min(next, width - thin_block);
      const float* weights = table(0) + table_place(pair, 0);
      Value sums[thin_block][2] = {};
      for (Index tap = 0; tap <= taps_; ++tap, weights += 2 * Vector::count) {
        const float* const values = x + column * step + offsets_[tap];
        multiply_add([&](int i) { return values[i * step]; }, weights, weights + Vector::count, sums);
      }
#pragma GCC unroll 6
      for (int i = 0; i < thin_block; ++i) {
        Vector::at(y + (column + i) * filters + first) = sums[i][0];
        Vector::at(y + (column + i) * filters + second) = sums[i][1];
      }
    }
  }

  void correlate_line(const float* x, Index pair, const float* dy, float* totals) const {
    const Index step = op_.window.stride * op_.input.channels;
    const float* const first = dy + Vector::start(2 * pair, filters_);
    const float* const second = dy + Vector::start(2 * pair + 1, filters_);
    for (Index tap = 0; tap <= taps_; tap += thin_block) {
      Value sums[thin_block][2] = {};
      for (Index column = 0; column < op_.output.width; ++column) {
        multiply_add([&](int i) { return x[column * step + offsets_[tap + i]]; }, first + column * filters_,
                     second + column * filters_, sums);
      }
      float* const block = totals + table_place(pair, tap);
#pragma GCC unroll 12
      for (int i = 0; i < 2 * thin_block; ++i) Vector::at(block + i * Vector::count) += sums[i / 2][i % 2];
    }
  }

  template <typename Scalar>
  static void multiply_add(const Scalar& scalar, const float* first, const float* second,
                           Value (&sums)[thin_block][2]) {
#pragma GCC unroll 6
    for (int i = 0; i < thin_block; ++i) {
      sums[i][0] += scalar(i) * Vector::at(first);
      sums[i][1] += scalar(i) * Vector::at(second);
    }
  }

  Conv op_;
  Index filters_;
  Index pairs_;
  Index taps_;
  Index line_;  // floats in a line of the copy, in a plane, and in a table
  Index plane_;
  Index table_;
  std::vector<Index> offsets_;
  Partition images_;
  Scratch& scratch_;
};

// The widest that the filters fill.
Vectors thin_vectors(const Conv& op) {
  const Index filters = op.output.channels;
  return std::min(best_vectors(), filters >= 16 ? Vectors::avx512 : filters >= 8 ? Vectors::avx2 : Vectors::baseline);
}

}  // namespace

bool is_thin(const Conv& op) {
  return op.input.channels <= 4 && op.output.channels >= lane_count(thin_vectors(op)) && op.output.width >= thin_block;
}

Kernel plan_thin(const Conv& op, Scratch& scratch) {
  return with_vectors(thin_vectors(op), [&](auto vectors) -> Kernel {
    return [conv = ThinConv<vectors>(op, scratch)] { conv.forward(); };
  });
}

Kernel plan_thin(const ConvBackward& op, Scratch& scratch) {
  return with_vectors(thin_vectors(op.forward), [&](auto vectors) -> Kernel {
    return [op, conv = ThinConv<vectors>(op.forward, scratch)] { conv.backward(op); };
  });
}

}  // namespace sweep::engine::cpu
