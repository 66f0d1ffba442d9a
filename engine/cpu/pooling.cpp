#include <cmath>

#include "engine/cpu/kernels.h"
#include "engine/cpu/loops.h"

namespace sweep::engine::cpu {
namespace {

// Calls body(offset into the image) for each pixel under the window of output pixel `pixel`, in reading order.
template <typename Body>
void for_window(const Pool& op, Index pixel, const Body& body) {
  const Index top = pixel / op.output.width * op.vertical.stride - op.vertical.padding;
  const Index left = pixel % op.output.width * op.horizontal.stride - op.horizontal.padding;
  for (Index row = std::max<Index>(0, top); row < std::min(op.input.height, top + op.vertical.size); ++row) {
    for (Index column = std::max<Index>(0, left); column < std::min(op.input.width, left + op.horizontal.size);
         ++column) {
      body((row * op.input.width + column) * op.input.channels);
    }
  }
}

float window_share(const Pool& op) { return 1 / static_cast<float>(op.vertical.size * op.horizontal.size); }

void pool_image(const Pool& op, const float* x, float* y) {
  const Index channels = op.input.channels;
  const bool maximum = op.kind == PoolKind::max;
  const float share = window_share(op);
  for (Index pixel = 0; pixel < op.output.pixels(); ++pixel, y += channels) {
    std::fill_n(y, channels, maximum ? -INFINITY : 0.0F);
    for_window(op, pixel, [=](Index at) {
      if (maximum) {
        SWEEP_INDEPENDENT
        for (Index c = 0; c < channels; ++c) y[c] = x[at + c] <= y[c] ? y[c] : x[at + c];
      } else {
        SWEEP_INDEPENDENT
        for (Index c = 0; c < channels; ++c) y[c] += x[at + c] * share;
      }
    });
  }
}

// `left` is room for one pixel's gradient, which the first maximum uses up.
void unpool_image(const Pool& op, const float* x, const float* y, const float* dy, float* dx, float* left) {
  const Index channels = op.input.channels;
  const bool maximum = op.kind == PoolKind::max;
  const float share = window_share(op);
  std::fill_n(dx, op.input.size(), 0.0F);
  for (Index pixel = 0; pixel < op.output.pixels(); ++pixel, y += channels, dy += channels) {
    if (maximum) std::copy_n(dy, channels, left);
    for_window(op, pixel, [=](Index at) {
      if (maximum) {
        SWEEP_INDEPENDENT
        for (Index c = 0; c < channels; ++c) {
          const float gradient = left[c];
          const bool chosen = x[at + c] == y[c];
          dx[at + c] += chosen ? gradient : 0.0F;
          left[c] = chosen ? 0.0F : gradient;
        }
      } else {
        SWEEP_INDEPENDENT
        for (Index c = 0; c < channels; ++c) dx[at + c] += dy[c] * share;
      }
    });
  }
}

}  // namespace

Kernel plan(const Pool& op, Scratch&) {
  return [op, images = Partition(op.rows, op.input.size())] {
    images.run([&](Index, Index begin, Index end) {
      for (Index row = begin; row < end; ++row)
        pool_image(op, floats(op.x) + row * op.input.size(), floats(op.y) + row * op.output.size());
    });
  };
}

Kernel plan(const PoolBackward& op, Scratch& scratch) {
  const Pool& pool = op.forward;
  const Partition images(pool.rows, pool.input.size());
  const Index stride = round_up(pool.input.channels, 16);
  scratch.reserve(images.parts() * stride * Index{sizeof(float)});
  return [=, &scratch] {
    images.run([&](Index part, Index begin, Index end) {
      for (Index row = begin; row < end; ++row) {
        const Index input = row * pool.input.size();
        const Index output = row * pool.output.size();
        unpool_image(pool, floats(pool.x) + input, floats(pool.y) + output, floats(op.dy) + output,
                     floats(op.dx) + input, scratch.as<float>() + part * stride);
      }
    });
  };
}

}  // namespace sweep::engine::cpu
