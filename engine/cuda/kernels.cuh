#pragma once

// The kernels. `Real` is the type of activations.

#include <cuda_bf16.h>

#include "engine/backend/formulas.h"
#include "engine/cuda/loops.cuh"

namespace sweep::engine::cuda {

// ---- Copies and sums

template <typename Real>
void queue_kernel(const KernelQueue& queue, const Gather& op) {
  const Divisor by_features(op.features);
  for_each(queue, op.batch.rows * op.features, [=] __device__(unsigned index) {
    unsigned row = index;
    const int feature = by_features.take(row);
    const Index at = sample_index(op.batch, row) * op.features + feature;
    const float value = op.type == SourceType::uint8 ? static_cast<const std::uint8_t*>(op.source)[at]
                                                     : static_cast<const float*>(op.source)[at];
    store<Real>(op.y, index, scale_feature(value, op.offset[feature], op.scale[feature]));
  });
}

template <typename Real>
void queue_kernel(const KernelQueue& queue, const Export& op) {
  for_each(queue, op.count, [=] __device__(unsigned index) { op.y[index] = load<Real>(op.x, index); });
}

template <typename Real>
void queue_kernel(const KernelQueue& queue, const Import& op) {
  for_each(queue, op.count, [=] __device__(unsigned index) { store<Real>(op.y, index, op.x[index]); });
}

template <typename Real>
void queue_kernel(const KernelQueue& queue, const Add& op) {
  for_each(queue, op.count, [=] __device__(unsigned index) {
    store<Real>(op.y, index, load<Real>(op.a, index) + load<Real>(op.b, index));
  });
}

template <typename Real>
void queue_kernel(const KernelQueue& queue, const AddBias& op) {
  const Divisor by_columns(op.columns);
  for_each(queue, op.rows * op.columns, [=] __device__(unsigned index) {
    unsigned row = index;
    store<Real>(op.y, index, load<Real>(op.y, index) + op.bias[by_columns.take(row)]);
  });
}

template <typename Real>
void queue_kernel(const KernelQueue& queue, const BiasGradient& op) {
  const unsigned columns = checked_count(op.columns);
  sum_columns(queue, op.rows, columns, {.first_float = op.dbias}, [=] __device__(unsigned row, unsigned column) {
    return SumPair{load<Real>(op.dy, row * columns + column), 0};
  });
}

// ---- Windows

// A Window, along one axis.
struct Slide {
  int size;
  int stride;
  int padding;

  explicit Slide(const Window& window)
      : size(static_cast<int>(window.size)),
        stride(static_cast<int>(window.stride)),
        padding(static_cast<int>(window.padding)) {}

  // Where the window of an output position starts in the input.
  __device__ int start(int output) const { return output * stride - padding; }
  // The first and last output positions whose windows would hold an input position, in an output without end.
  __device__ int first_over(int input) const {
    return input + padding < size ? 0 : (input + padding - size) / stride + 1;
  }
  __device__ int last_over(int input) const { return (input + padding) / stride; }
};

// Calls visit(y, x) for each output pixel whose window holds the input pixel at `place`.
template <typename Visit>
__device__ void each_window_over(const Place& place, const Slide& vertical, const Slide& horizontal, const Grid& output,
                                 const Visit& visit) {
  for (int y = vertical.first_over(place.y); y <= vertical.last_over(place.y); ++y) {
    for (int x = horizontal.first_over(place.x); x <= horizontal.last_over(place.x); ++x) {
      if (output.has(y, x)) visit(y, x);
    }
  }
}

// Calls visit(index) for the input elements in the window of the output element at `place`, in reading order, until it
// returns false.
template <typename Visit>
__device__ void each_in_window(const Place& place, const Slide& vertical, const Slide& horizontal, const Grid& input,
                               const Visit& visit) {
  const int top = vertical.start(place.y);
  const int left = horizontal.start(place.x);
  for (int y = top; y < top + vertical.size; ++y) {
    for (int x = left; x < left + horizontal.size; ++x) {
      if (input.has(y, x) && !visit(input.index(place, y, x))) return;
    }
  }
}

// The grids of a convolution's patches: of the output pixels, with a whole patch as their channels, and of one patch.
struct PatchGrids {
  Grid input;
  Grid pixels;
  Grid patch;
  Slide slide;
  Index count;

  explicit PatchGrids(const Conv& conv) : PatchGrids(conv, {conv.window.size, conv.window.size, conv.input.channels}) {}
  PatchGrids(const Conv& conv, const Shape& window)
      : input(conv.input),
        pixels({conv.output.height, conv.output.width, window.size()}),
        patch(window),
        slide(conv.window),
        count(checked_count(conv.rows * conv.output.pixels() * window.size())) {
    checked_count(conv.rows * conv.input.size());
  }
};

template <typename Real>
void queue_kernel(const KernelQueue& queue, const Patches& op) {
  const PatchGrids grids(op.conv);
  for_each(queue, grids.count, [=] __device__(unsigned index) {
    const Place pixel = grids.pixels.place(index);
    Place tap = grids.patch.place(pixel.channel);
    tap.row = pixel.row;
    const int y = grids.slide.start(pixel.y) + tap.y;
    const int x = grids.slide.start(pixel.x) + tap.x;
    store<Real>(op.patches, index, grids.input.has(y, x) ? load<Real>(op.conv.x, grids.input.index(tap, y, x)) : 0);
  });
}

template <typename Real>
void queue_kernel(const KernelQueue& queue, const PatchGradient& op) {
  const PatchGrids grids(op.conv);
  for_each(queue, op.conv.rows * op.conv.input.size(), [=] __device__(unsigned index) {
    const Place place = grids.input.place(index);
    float sum = 0;
    each_window_over(place, grids.slide, grids.slide, grids.pixels, [&](int y, int x) {
      const int tap =
          grids.patch.index({0, 0, 0, place.channel}, place.y - grids.slide.start(y), place.x - grids.slide.start(x));
      sum += load<Real>(op.dpatches, grids.pixels.index({place.row, 0, 0, tap}, y, x));
    });
    store<Real>(op.dx, index, sum);
  });
}

// A NaN in a window is its maximum, so that a run that has diverged reports it.
inline __device__ bool exceeds(float value, float best) { return value > best || std::isnan(value); }

struct PoolGrids {
  Grid input;
  Grid output;
  Slide vertical;
  Slide horizontal;
  float share;  // of one element in an average

  explicit PoolGrids(const Pool& op)
      : input(op.input),
        output(op.output),
        vertical(op.vertical),
        horizontal(op.horizontal),
        share(1 / static_cast<float>(op.vertical.size * op.horizontal.size)) {
    checked_count(op.rows * std::max(op.input.size(), op.output.size()));
  }
};

template <typename Real>
void queue_kernel(const KernelQueue& queue, const Pool& op) {
  const PoolGrids grids(op);
  for_each(queue, op.rows * op.output.size(), [=] __device__(unsigned index) {
    float sum = 0;
    float best = -INFINITY;
    each_in_window(grids.output.place(index), grids.vertical, grids.horizontal, grids.input, [&](int at) {
      const float value = load<Real>(op.x, at);
      sum += value;
      best = exceeds(value, best) ? value : best;
      return true;
    });
    store<Real>(op.y, index, op.kind == PoolKind::max ? best : sum * grids.share);
  });
}

template <typename Real>
void queue_kernel(const KernelQueue& queue, const PoolBackward& op) {
  const Pool pool = op.forward;
  const PoolGrids grids(pool);
  for_each(queue, pool.rows * pool.input.size(), [=] __device__(unsigned index) {
    const Place place = grids.input.place(index);
    const auto is_first_maximum = [&](int y, int x) {
      const float best = load<Real>(pool.y, grids.output.index(place, y, x));
      if (load<Real>(pool.x, index) != best) return false;
      int first = 0;
      each_in_window({place.row, y, x, place.channel}, grids.vertical, grids.horizontal, grids.input, [&](int at) {
        first = at;
        return load<Real>(pool.x, at) != best;
      });
      return first == static_cast<int>(index);
    };
    float sum = 0;
    each_window_over(place, grids.vertical, grids.horizontal, grids.output, [&](int y, int x) {
      if (pool.kind == PoolKind::average || is_first_maximum(y, x))
        sum += load<Real>(op.dy, grids.output.index(place, y, x));
    });
    store<Real>(op.dx, index, pool.kind == PoolKind::max ? sum : sum * grids.share);
  });
}

// ---- The pointwise chain

template <typename Real>
void queue_kernel(const KernelQueue& queue, const Chain& op) {
  checked_count(op.rows * op.input.size());
  const Grid input(op.input);
  const Grid output(op.output);
  const Slide slide({op.pool, op.pool, 0});
  for_each(queue, op.rows * op.output.size(), [=] __device__(unsigned index) {
    const Place place = output.place(index);
    const float direction = pool_direction(op.norm, place.channel);
    float picked = -direction * INFINITY;
    each_in_window(place, slide, slide, input, [&](int at) {
      const float value = rectify(load<Real>(op.x, at), op.relu_first);
      picked = exceeds(direction * value, direction * picked) ? value : picked;
      return true;
    });
    const float y = chain_output(picked, channel_norm(op.norm, place.channel), op.activation);
    store<Real>(op.y, index, y * dropout_factor(dropout_mask(op.dropout), index));
    if (op.picked != nullptr) store<Real>(op.picked, index, picked);
  });
}

template <typename Real>
void queue_kernel(const KernelQueue& queue, const NormSums& op) {
  const unsigned channels = checked_count(op.channels);
  sum_columns(queue, op.pixels, channels, {op.sums, op.sums + channels},
              [=] __device__(unsigned pixel, unsigned channel) {
                const double value = rectify(load<Real>(op.x, pixel * channels + channel), op.relu_first);
                return SumPair{value, value * value};
              });
}

template <typename Real>
void queue_kernel(const KernelQueue& queue, const PrepareNorm& op) {
  for_each(queue, op.channels, [=] __device__(unsigned channel) { prepare_norm(op, channel); });
}

// What became element `index` of a chain's output, and the gradient at the norm's output for it.
struct PickedGradient {
  float value;
  float gradient;
};

template <typename Real>
__device__ PickedGradient picked_gradient(const Chain& chain, const void* dy, const ChannelNorm& norm, unsigned index) {
  const float value =
      chain.pool > 1 ? load<Real>(chain.picked, index) : rectify(load<Real>(chain.x, index), chain.relu_first);
  const float kept = load<Real>(dy, index) * dropout_factor(dropout_mask(chain.dropout), index);
  return {value, chain_gradient(value, norm, chain.activation, kept)};
}

template <typename Real>
void queue_kernel(const KernelQueue& queue, const ChainSums& op) {
  const unsigned channels = checked_count(op.forward.output.channels);
  sum_columns(queue, op.forward.rows * op.forward.output.pixels(), channels,
              {op.sums, op.sums + channels, op.dbeta, op.dgamma}, [=] __device__(unsigned pixel, unsigned channel) {
                const ChannelNorm norm = channel_norm(op.forward.norm, channel);
                const PickedGradient picked =
                    picked_gradient<Real>(op.forward, op.dy, norm, pixel * channels + channel);
                return SumPair{picked.gradient, picked.gradient * standardize(picked.value, norm)};
              });
}

// A thread takes one window, or one of the cut windows that the forward pass left out.
template <typename Real>
void queue_kernel(const KernelQueue& queue, const ChainBackward& op) {
  const Chain chain = op.forward;
  checked_count(chain.rows * chain.input.size());
  const Shape covering{divide_up(chain.input.height, chain.pool), divide_up(chain.input.width, chain.pool),
                       chain.input.channels};
  const Grid windows(covering);
  const Grid input(chain.input);
  const Grid output(chain.output);
  const Slide slide({chain.pool, chain.pool, 0});
  const bool has_norm = op.sums != nullptr;
  const double share = has_norm ? 1 / op.count : 0;
  for_each(queue, chain.rows * covering.size(), [=] __device__(unsigned index) {
    const Place place = windows.place(index);
    const ChannelNorm norm = channel_norm(chain.norm, place.channel);
    const float mean_g = has_norm ? static_cast<float>(op.sums[place.channel] * share) : 0;
    const float mean_gx = has_norm ? static_cast<float>(op.sums[chain.input.channels + place.channel] * share) : 0;
    PickedGradient picked{0, 0};
    if (output.has(place.y, place.x))
      picked = picked_gradient<Real>(chain, op.dy, norm, output.index(place, place.y, place.x));
    each_in_window(place, slide, slide, input, [&](int at) {
      const float value = rectify(load<Real>(chain.x, at), chain.relu_first);
      const bool was_picked = value == picked.value;
      const float g = was_picked ? picked.gradient : 0;
      if (was_picked) picked.gradient = 0;
      store<Real>(op.dx, at, has_norm ? norm_input_gradient(value, norm, chain.relu_first, g, mean_g, mean_gx) : g);
      return true;
    });
  });
}

// ---- Layer norm, where the columns that are summed are pixels

template <typename Real>
void queue_kernel(const KernelQueue& queue, const WithPixelSums<LayerNorm>& job) {
  const LayerNorm op = job.pass;
  double* const sums = job.sums;
  const unsigned channels = checked_count(op.channels);
  sum_columns(queue, channels, op.pixels, {sums, sums + op.pixels}, [=] __device__(unsigned channel, unsigned pixel) {
    const double value = load<Real>(op.x, pixel * channels + channel);
    return SumPair{value, value * value};
  });
  for_each(queue, op.pixels, [=] __device__(unsigned pixel) {
    const double mean = sums[pixel] / channels;
    const double variance = sums[op.pixels + pixel] / channels - mean * mean;
    op.mean[pixel] = static_cast<float>(mean);
    op.inverse_deviation[pixel] = inverse_deviation(variance < 0 ? 0 : variance, op.epsilon);
  });
  const Divisor by_channels(channels);
  for_each(queue, op.pixels * channels, [=] __device__(unsigned index) {
    unsigned pixel = index;
    const int channel = by_channels.take(pixel);
    const ChannelNorm norm{op.mean[pixel], op.inverse_deviation[pixel], op.weight[channel], op.bias[channel]};
    store<Real>(op.y, index, normalize(load<Real>(op.x, index), norm));
  });
}

// dy times `factor`, and that times the standardised input.
template <typename Real>
__device__ SumPair layer_norm_terms(const LayerNormBackward& op, unsigned pixel, unsigned channel, float factor) {
  const LayerNorm& forward = op.forward;
  const auto index = static_cast<unsigned>(pixel * forward.channels + channel);
  const float g = load<Real>(op.dy, index) * factor;
  return {g, g * standardize(load<Real>(forward.x, index), {forward.mean[pixel], forward.inverse_deviation[pixel]})};
}

template <typename Real>
void queue_kernel(const KernelQueue& queue, const WithPixelSums<LayerNormBackward>& job) {
  const LayerNormBackward op = job.pass;
  const LayerNorm forward = op.forward;
  sum_columns(
      queue, forward.pixels, forward.channels, {.first_float = op.dbias, .second_float = op.dweight},
      [=] __device__(unsigned pixel, unsigned channel) { return layer_norm_terms<Real>(op, pixel, channel, 1); });
  if (op.dx == nullptr) return;
  double* const sums = job.sums;
  sum_columns(queue, forward.channels, forward.pixels, {sums, sums + forward.pixels},
              [=] __device__(unsigned channel, unsigned pixel) {
                return layer_norm_terms<Real>(op, pixel, channel, forward.weight[channel]);
              });
  const Divisor by_channels(forward.channels);
  const double share = 1 / static_cast<double>(forward.channels);
  for_each(queue, forward.pixels * forward.channels, [=] __device__(unsigned index) {
    unsigned pixel = index;
    const float g = load<Real>(op.dy, index) * forward.weight[by_channels.take(pixel)];
    store<Real>(op.dx, index,
                norm_input_gradient(
                    load<Real>(forward.x, index), {forward.mean[pixel], forward.inverse_deviation[pixel]}, false, g,
                    static_cast<float>(sums[pixel] * share), static_cast<float>(sums[forward.pixels + pixel] * share)));
  });
}

// ---- Loss and optimizer

template <typename Real>
void queue_kernel(const KernelQueue& queue, const Loss& op) {
  SumTargets totals;
  if (op.totals != nullptr) totals = {.first = &op.totals->loss_sum, .second = &op.totals->correct, .adds = true};
  sum_columns(
      queue, op.batch.rows, 1, totals,
      [=] __device__(unsigned row, unsigned /*column*/) {
        const RowLoss result = row_loss(op, row, static_cast<const Real*>(op.x), static_cast<Real*>(op.dx));
        return SumPair{result.loss, result.correct};
      },
      /*rows_per_thread=*/1);
}

template <typename Real>
void queue_kernel(const KernelQueue& queue, const GradientSquares& op) {
  sum_columns(queue, op.count, 1, {&op.state->gradient_squares}, [=] __device__(unsigned index, unsigned /*column*/) {
    const double gradient = op.gradients[index];
    return SumPair{gradient * gradient, 0};
  });
}

template <typename Real>
void queue_kernel(const KernelQueue& queue, const Advance& op) {
  for_each(queue, 1, [=] __device__(unsigned /*index*/) { advance(op); });
}

// Floats that one instruction loads or stores.
template <int size>
struct alignas(size * sizeof(float)) Floats {
  float values[size];
};

template <int size>
__device__ void update_parameters(const Update& op, Index first) {
  const auto at = [first](float* values) -> Floats<size>& { return *reinterpret_cast<Floats<size>*>(values + first); };
  const UpdateRule rule = update_rule(op.optimizer, op.state->rates);
  const Floats<size> gradients = *reinterpret_cast<const Floats<size>*>(op.gradients + first);
  Floats<size> parameters = at(op.parameters);
  Floats<size> moments = op.first_moment != nullptr ? at(op.first_moment) : Floats<size>{};
  if (op.optimizer.kind == OptimizerKind::sgd) {
    for (int i = 0; i < size; ++i) sgd_update(rule, gradients.values[i], parameters.values[i], moments.values[i]);
  } else {
    Floats<size> squares = at(op.second_moment);
    for (int i = 0; i < size; ++i) {
      adam_update(rule, gradients.values[i], parameters.values[i], moments.values[i], squares.values[i]);
    }
    at(op.second_moment) = squares;
  }
  at(op.parameters) = parameters;
  if (op.first_moment != nullptr) at(op.first_moment) = moments;
}

template <typename Real>
void queue_kernel(const KernelQueue& queue, const Update& op) {
  const Index quads = op.count / 4;
  for_each(queue, quads + op.count % 4, [=] __device__(unsigned index) {
    if (index < quads) {
      update_parameters<4>(op, Index{4} * index);
    } else {
      update_parameters<1>(op, 3 * quads + index);
    }
  });
}

inline void queue_any_kernel(const Kernel& kernel, Precision precision, const KernelQueue& queue) {
  std::visit(
      [&](const auto& op) {
        if (precision == Precision::bf16) {
          queue_kernel<__nv_bfloat16>(queue, op);
        } else {
          queue_kernel<float>(queue, op);
        }
      },
      kernel);
}

}  // namespace sweep::engine::cuda
