#pragma once

// The arithmetic on single values, for every back end. Those that run once an element have no branch or library call
// that would keep a compiler from vectorising the loop around them.

#include <cmath>
#include <cstdint>
#include <cstring>

#include "engine/backend/operations.h"

#ifdef __CUDACC__
#define SWEEP_FORMULA __host__ __device__ inline
#else
#define SWEEP_FORMULA inline
#endif

namespace sweep::engine {

// ---- Data

SWEEP_FORMULA Index sample_index(const Batch& batch, Index row) {
  const Index place = batch.state->cursor + batch.first_row + row;
  return batch.order != nullptr ? batch.order[place] : place;
}

SWEEP_FORMULA float scale_feature(float value, float offset, float scale) { return (value - offset) * scale; }

// ---- Activations

// e^x for x <= 0, to a few units in the last place: 2^n times a Taylor polynomial of the remainder. NaN stays NaN.
SWEEP_FORMULA float exp_nonpositive(float x) {
  constexpr float rounder = 12582912.0F;  // 1.5 * 2^23: adding it leaves the nearest integer in the low bits
  x = x < -87.0F ? -87.0F : x;
  const float shifted = x * 1.44269504F + rounder;
  const float n = shifted - rounder;
  const float r = (x - n * 0.693359375F) + n * 2.12194440e-4F;  // ln 2 in two parts, the first exact
  const float series =
      1 + r * (1 + r * (0.5F + r * (1 / 6.0F + r * (1 / 24.0F + r * (1 / 120.0F + r * (1 / 720.0F))))));
  std::uint32_t bits = 0;
  memcpy(&bits, &shifted, sizeof bits);
  bits = (bits + 127) << 23;
  float power = 0;
  memcpy(&power, &bits, sizeof power);
  return series * power;
}

SWEEP_FORMULA float sigmoid(float x) {
  const float e = exp_nonpositive(-fabsf(x));
  return (x < 0 ? e : 1.0F) / (1 + e);
}

SWEEP_FORMULA float hyperbolic_tangent(float x) {
  const float e = exp_nonpositive(-2 * fabsf(x));
  const float square = x * x;
  // Near zero, 1 - e cancels.
  const float series = x * (1 + square * (-1 / 3.0F + square * (2 / 15.0F + square * (-17 / 315.0F))));
  return square < 0.04F ? series : copysignf((1 - e) / (1 + e), x);
}

// The standard normal distribution function, to 1e-7 (Abramowitz and Stegun 26.2.17), and its density.
SWEEP_FORMULA float normal_density(float x) { return 0.39894228F * exp_nonpositive(-0.5F * x * x); }

SWEEP_FORMULA float normal_distribution(float x) {
  const float t = 1 / (1 + 0.2316419F * fabsf(x));
  const float tail = normal_density(x) * t *
                     (0.319381530F + t * (-0.356563782F + t * (1.781477937F + t * (-1.821255978F + t * 1.330274429F))));
  return x < 0 ? tail : 1 - tail;
}

// NaN passes through, so that a run that has diverged reports it.
SWEEP_FORMULA float rectify(float x, bool enabled = true) { return x < (enabled ? 0.0F : -INFINITY) ? 0.0F : x; }

SWEEP_FORMULA float activate(Activation activation, float x) {
  switch (activation) {
    case Activation::relu:
      return rectify(x);
    case Activation::gelu:
      return x * normal_distribution(x);
    case Activation::tanh:
      return hyperbolic_tangent(x);
    case Activation::sigmoid:
      return sigmoid(x);
    default:
      return x;
  }
}

// dy times the activation's slope at x.
SWEEP_FORMULA float activation_gradient(Activation activation, float x, float dy) {
  switch (activation) {
    case Activation::relu:
      return x > 0 ? dy : 0.0F;
    case Activation::gelu:
      return dy * (normal_distribution(x) + x * normal_density(x));
    case Activation::tanh: {
      const float y = hyperbolic_tangent(x);
      return dy * (1 - y * y);
    }
    case Activation::sigmoid: {
      const float y = sigmoid(x);
      return dy * y * (1 - y);
    }
    default:
      return dy;
  }
}

// ---- Normalisation

// By default it changes nothing.
struct ChannelNorm {
  float mean = 0;
  float inverse_deviation = 1;
  float gamma = 1;
  float beta = 0;
};

SWEEP_FORMULA ChannelNorm channel_norm(const Norm& norm, Index channel) {
  if (norm.mean == nullptr) return {};
  return {norm.mean[channel], norm.inverse_deviation[channel], norm.gamma[channel], norm.beta[channel]};
}

// A negative gamma turns a window's least value into its greatest.
SWEEP_FORMULA float pool_direction(const Norm& norm, Index channel) {
  return norm.gamma != nullptr && norm.gamma[channel] < 0 ? -1.0F : 1.0F;
}

SWEEP_FORMULA float inverse_deviation(double variance, float epsilon) {
  return static_cast<float>(1 / sqrt(variance + epsilon));
}

SWEEP_FORMULA float standardize(float x, const ChannelNorm& norm) { return (x - norm.mean) * norm.inverse_deviation; }

SWEEP_FORMULA float normalize(float x, const ChannelNorm& norm) {
  return standardize(x, norm) * norm.gamma + norm.beta;
}

SWEEP_FORMULA float chain_output(float x, const ChannelNorm& norm, Activation activation) {
  return activate(activation, normalize(x, norm));
}

// The gradient at the norm's output.
SWEEP_FORMULA float chain_gradient(float x, const ChannelNorm& norm, Activation activation, float dy) {
  return activation_gradient(activation, normalize(x, norm), dy);
}

// The gradient at the norm's input, from `g` at its output and the means of g and of g * standardize(x).
SWEEP_FORMULA float norm_input_gradient(float x, const ChannelNorm& norm, bool relu_first, float g, float mean_g,
                                        float mean_gx) {
  const float dx = norm.gamma * norm.inverse_deviation * (g - mean_g - standardize(x, norm) * mean_gx);
  return x <= (relu_first ? 0.0F : -INFINITY) ? 0.0F : dx;
}

SWEEP_FORMULA void prepare_norm(const PrepareNorm& op, Index channel) {
  double mean = op.running_mean[channel];
  double variance = op.running_variance[channel];
  if (op.sums != nullptr) {
    const double batch_mean = op.sums[channel] / op.count;
    const double spread = op.sums[op.channels + channel] / op.count - batch_mean * batch_mean;
    const double batch_variance = spread < 0 ? 0 : spread;
    op.running_mean[channel] = static_cast<float>(mean + op.momentum * (batch_mean - mean));
    op.running_variance[channel] = static_cast<float>(variance + op.momentum * (batch_variance * op.unbias - variance));
    mean = batch_mean;
    variance = batch_variance;
  }
  op.norm.mean[channel] = static_cast<float>(mean);
  op.norm.inverse_deviation[channel] = inverse_deviation(variance, op.epsilon);
}

// ---- Dropout

// A bijection in which every input bit reaches every output bit (the finaliser of MurmurHash3).
SWEEP_FORMULA std::uint32_t scramble(std::uint32_t x) {
  x = (x ^ (x >> 16)) * 0x85ebca6bU;
  x = (x ^ (x >> 13)) * 0xc2b2ae35U;
  return x ^ (x >> 16);
}

// One step's mask. By default it keeps everything.
struct DropoutMask {
  std::uint32_t start = 0;
  std::uint32_t key = 0;
  std::uint32_t threshold = 0;
  float kept = 1;
};

SWEEP_FORMULA DropoutMask dropout_mask(const Dropout& dropout) {
  if (dropout.rate == 0) return {};
  const std::uint32_t step = scramble(static_cast<std::uint32_t>(dropout.state->step));
  return {scramble(static_cast<std::uint32_t>(dropout.seed) + step) + static_cast<std::uint32_t>(dropout.first_element),
          scramble(static_cast<std::uint32_t>(dropout.seed >> 32) ^ step),
          static_cast<std::uint32_t>(dropout.rate * 4294967296.0), 1 / (1 - dropout.rate)};
}

// 0, or 1 / (1 - rate). `element` counts from this replica's y[0], modulo 2^32.
SWEEP_FORMULA float dropout_factor(const DropoutMask& mask, std::uint32_t element) {
  return scramble(((mask.start + element) * 0x9e3779b1U) ^ mask.key) < mask.threshold ? 0.0F : mask.kept;
}

// ---- Losses

struct RowLoss {
  float loss = 0;
  float correct = 0;  // cross_entropy: 1 if the label ranks first
};

// `x` and `dx` are the operation's, as the type that activations have.
template <typename Real>
SWEEP_FORMULA RowLoss row_loss(const Loss& op, Index row, const Real* x, Real* dx) {
  const Index sample = sample_index(op.batch, row);
  x += row * op.outputs;
  if (dx != nullptr) dx += row * op.outputs;

  if (op.kind == LossKind::mse) {
    const float share = 1 / static_cast<float>(op.outputs);
    RowLoss result;
    for (Index i = 0; i < op.outputs; ++i) {
      const float error = static_cast<float>(x[i]) - op.targets[sample * op.outputs + i];
      result.loss += error * error * share;
      if (dx != nullptr) dx[i] = static_cast<Real>(2 * error * share * op.row_weight);
    }
    return result;
  }

  const Index label = op.labels[sample];
  Index best = 0;
  for (Index i = 1; i < op.outputs; ++i) best = static_cast<float>(x[i]) > static_cast<float>(x[best]) ? i : best;
  const auto top = static_cast<float>(x[best]);
  float total = 0;
  for (Index i = 0; i < op.outputs; ++i) total += exp_nonpositive(static_cast<float>(x[i]) - top);
  for (Index i = 0; dx != nullptr && i < op.outputs; ++i) {
    const float probability = exp_nonpositive(static_cast<float>(x[i]) - top) / total;
    dx[i] = static_cast<Real>((probability - (i == label ? 1.0F : 0.0F)) * op.row_weight);
  }
  return {logf(total) + (top - static_cast<float>(x[label])), best == label ? 1.0F : 0.0F};
}

// ---- Schedules and optimizers, as PyTorch defines them

// The share of the full learning rate that step number `step`, from 0, uses.
SWEEP_FORMULA double schedule_factor(const Schedule& schedule, Index step) {
  if (step < schedule.warmup) return static_cast<double>(step + 1) / static_cast<double>(schedule.warmup);
  if (schedule.kind == ScheduleKind::step) {
    const Index drops = step / schedule.every;
    return pow(schedule.factor, static_cast<double>(drops));
  }
  if (schedule.kind == ScheduleKind::cosine) {
    const double done = step >= schedule.total ? 1.0
                                               : static_cast<double>(step - schedule.warmup) /
                                                     static_cast<double>(schedule.total - schedule.warmup);
    return schedule.floor + (1 - schedule.floor) * (1 + cos(3.14159265358979323846 * done)) / 2;
  }
  return 1;
}

SWEEP_FORMULA void advance(const Advance& op) {
  StepState& state = *op.state;
  state.cursor += op.rows;
  if (!op.training) return;
  const Optimizer& optimizer = op.optimizer;
  const double clipped = optimizer.clip_norm > 0 ? optimizer.clip_norm / (sqrt(state.gradient_squares) + 1e-6) : 1;
  const auto count = static_cast<double>(state.step + 1);
  state.rates = {static_cast<float>(optimizer.learning_rate * schedule_factor(op.schedule, state.step)),
                 static_cast<float>(clipped > 1 ? 1 : clipped),
                 static_cast<float>(1 / (1 - pow(optimizer.beta1, count))),
                 static_cast<float>(1 / sqrt(1 - pow(optimizer.beta2, count)))};
  ++state.step;
}

// One step's constants, in the form in which each parameter uses them.
struct UpdateRule {
  float gradient_scale;
  float penalty;  // weight decay that joins the gradient
  float shrink;   // weight decay that does not
  float step_size;
  float momentum;
  bool nesterov;
  float first_rate;   // 1 - beta1
  float second_rate;  // 1 - beta2
  float second_correction;
  float epsilon;
};

SWEEP_FORMULA UpdateRule update_rule(const Optimizer& optimizer, const UpdateRates& rates) {
  const bool decoupled = optimizer.kind == OptimizerKind::adamw;
  return {rates.gradient_scale,
          static_cast<float>(decoupled ? 0 : optimizer.weight_decay),
          static_cast<float>(decoupled ? 1 - rates.learning_rate * optimizer.weight_decay : 1),
          rates.learning_rate * (optimizer.kind == OptimizerKind::sgd ? 1 : rates.first_correction),
          static_cast<float>(optimizer.momentum),
          optimizer.nesterov,
          static_cast<float>(1 - optimizer.beta1),
          static_cast<float>(1 - optimizer.beta2),
          rates.second_correction,
          static_cast<float>(optimizer.epsilon)};
}

// Without momentum, pass a `velocity` of 0 and discard it.
SWEEP_FORMULA void sgd_update(const UpdateRule& rule, float gradient, float& parameter, float& velocity) {
  gradient = gradient * rule.gradient_scale + rule.penalty * parameter;
  velocity = rule.momentum * velocity + gradient;
  parameter -= rule.step_size * (rule.nesterov ? gradient + rule.momentum * velocity : velocity);
}

SWEEP_FORMULA void adam_update(const UpdateRule& rule, float gradient, float& parameter, float& first, float& second) {
  gradient = gradient * rule.gradient_scale + rule.penalty * parameter;
  first += rule.first_rate * (gradient - first);
  second += rule.second_rate * (gradient * gradient - second);
  parameter =
      parameter * rule.shrink - rule.step_size * first / (sqrtf(second) * rule.second_correction + rule.epsilon);
}

}  // namespace sweep::engine
