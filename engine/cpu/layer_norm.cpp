#include "engine/backend/formulas.h"
#include "engine/cpu/channel_sums.h"
#include "engine/cpu/kernels.h"
#include "engine/cpu/loops.h"

namespace sweep::engine::cpu {
namespace {

template <typename Term>
float mean_of(Index count, const Term& term) {
  float sum = 0;
#pragma omp simd reduction(+ : sum)
  for (Index i = 0; i < count; ++i) sum += term(i);
  return sum / static_cast<float>(count);
}

void normalize_pixel(const LayerNorm op, Index pixel) {
  const float* const x = floats(op.x) + pixel * op.channels;
  float* const y = floats(op.y) + pixel * op.channels;
  const float mean = op.mean[pixel] = mean_of(op.channels, [=](Index c) { return x[c]; });
  const float variance = mean_of(op.channels, [=](Index c) { return (x[c] - mean) * (x[c] - mean); });
  const float scale = op.inverse_deviation[pixel] = inverse_deviation(variance, op.epsilon);
  SWEEP_INDEPENDENT
  for (Index c = 0; c < op.channels; ++c) y[c] = normalize(x[c], {mean, scale, op.weight[c], op.bias[c]});
}

void pixel_gradients(const LayerNormBackward op, Index pixel, double* dweight, double* dbias) {
  const Index channels = op.forward.channels;
  const float* const x = floats(op.forward.x) + pixel * channels;
  const float* const dy = floats(op.dy) + pixel * channels;
  const float* const weight = op.forward.weight;
  const ChannelNorm norm{op.forward.mean[pixel], op.forward.inverse_deviation[pixel]};
  SWEEP_INDEPENDENT
  for (Index c = 0; c < channels; ++c) {
    dweight[c] += dy[c] * standardize(x[c], norm);
    dbias[c] += dy[c];
  }
  if (op.dx == nullptr) return;
  float* const dx = floats(op.dx) + pixel * channels;
  const float mean_g = mean_of(channels, [=](Index c) { return dy[c] * weight[c]; });
  const float mean_gx = mean_of(channels, [=](Index c) { return dy[c] * weight[c] * standardize(x[c], norm); });
  SWEEP_INDEPENDENT
  for (Index c = 0; c < channels; ++c)
    dx[c] = norm_input_gradient(x[c], norm, false, dy[c] * weight[c], mean_g, mean_gx);
}

}  // namespace

Kernel plan(const LayerNorm& op, Scratch&) {
  return [op, pixels = Partition(op.pixels, op.channels)] {
    pixels.run([&](Index, Index begin, Index end) {
      for (Index pixel = begin; pixel < end; ++pixel) normalize_pixel(op, pixel);
    });
  };
}

Kernel plan(const LayerNormBackward& op, Scratch& scratch) {
  const Index channels = op.forward.channels;
  return [=, sums = ChannelSums(op.forward.pixels, channels, scratch)] {
    sums.run(
        [&](Index, Index start, Index count, double* dweight, double* dbias) {
          for (Index i = 0; i < count; i += channels)
            pixel_gradients(op, (start + i) / channels, dweight + i, dbias + i);
        },
        [&](Index channel, double dweight, double dbias) {
          op.dweight[channel] = static_cast<float>(dweight);
          op.dbias[channel] = static_cast<float>(dbias);
        });
  };
}

}  // namespace sweep::engine::cpu
