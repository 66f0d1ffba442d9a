#pragma once

// Everything that a back end computes. Each operation is plain data that can be passed to a kernel by value.
//
// - Every pointer is a device address. `void*` marks activations, whose type is the back end's Precision.
// - Activations are dense and channels-last: [rows, height, width, channels], where a row is one sample.
// - Outputs are overwritten, not added to, unless it says so. They never overlap an input unless it says so.
// - No size is zero. Each tensor starts on a multiple of 64 bytes.
// - Whatever changes from step to step is in StepState, on the device, so that a step can be replayed as a graph.
// - The arithmetic on single values is in formulas.h; back ends supply only the loops and sums around it.

#include <cstdint>
#include <variant>

namespace sweep::engine {

using Index = std::int64_t;

// One sample. A vector has height and width 1.
struct Shape {
  Index height = 1;
  Index width = 1;
  Index channels = 1;

  constexpr Index pixels() const { return height * width; }
  constexpr Index size() const { return height * width * channels; }
  constexpr bool operator==(const Shape&) const = default;
};

// A square window that slides over an image. `padding` is added before the first row and column. What is added after
// the last follows from the output's size, and is never more than `padding` + 1.
struct Window {
  Index size = 1;
  Index stride = 1;
  Index padding = 0;
};

// What one optimizer step needs besides its constants. Advance writes it and Update reads it.
struct UpdateRates {
  float learning_rate = 0;
  float gradient_scale = 1;     // below 1 when the gradient is clipped
  float first_correction = 1;   // Adam: 1 / (1 - beta1^step)
  float second_correction = 1;  // Adam: 1 / sqrt(1 - beta2^step)
};

struct StepState {
  Index step = 0;               // optimizer steps done
  Index cursor = 0;             // where this batch starts in the order of samples
  double loss_sum = 0;          // see Loss
  double correct = 0;           // see Loss
  double gradient_squares = 0;  // see GradientSquares
  UpdateRates rates;
};

// This replica's share of a batch. Its row r is sample `sample_index(batch, r)` of the data.
struct Batch {
  const StepState* state = nullptr;
  const std::int32_t* order = nullptr;  // null: the samples as they are stored
  Index first_row = 0;                  // where the share starts within the whole batch
  Index rows = 0;
};

// ---- Data in and out

enum class SourceType { uint8, float32 };

// y[r, f] = scale_feature(source[sample_index(batch, r), f], offset[f], scale[f])
struct Gather {
  Batch batch;
  Index features = 0;
  SourceType type = SourceType::float32;
  const void* source = nullptr;  // of `type`, and aligned only to it
  const float* offset = nullptr;
  const float* scale = nullptr;
  void* y = nullptr;
};

// Copies activations as float, for the host to download.
struct Export {
  Index count = 0;
  const void* x = nullptr;
  float* y = nullptr;
};

// ---- Products

// y = x weight + bias
struct Dense {
  Index rows = 0;
  Index inputs = 0;
  Index outputs = 0;
  const void* x = nullptr;
  const float* weight = nullptr;  // [inputs, outputs]
  const float* bias = nullptr;    // may be null
  void* y = nullptr;
};

// Cross-correlation with zero padding, plus bias.
struct Conv {
  Index rows = 0;
  Shape input;
  Shape output;
  Window window;
  const void* x = nullptr;
  const float* weight = nullptr;  // [output channels, window.size, window.size, input channels]
  const float* bias = nullptr;    // may be null
  void* y = nullptr;
};

// The gradients of an operation that has a weight and a bias. `forward.x` still holds what it held; `forward.y` may
// not.
template <typename Forward>
struct Backward {
  Forward forward;
  const void* dy = nullptr;
  void* dx = nullptr;  // null when nothing before it learns
  float* dweight = nullptr;
  float* dbias = nullptr;  // null when there is no bias
};

using DenseBackward = Backward<Dense>;
using ConvBackward = Backward<Conv>;

// ---- The pointwise chain: ReLU, batch norm, activation, max pool and dropout in one pass, each of them optional

enum class Activation { identity, relu, gelu, tanh, sigmoid };

// Batch norm's values for each channel. All are null in a chain without it.
struct Norm {
  float* mean = nullptr;               // written by PrepareNorm
  float* inverse_deviation = nullptr;  // written by PrepareNorm
  const float* gamma = nullptr;
  const float* beta = nullptr;
};

// The mask depends only on these and on the element's place in the whole batch: not on the device or the replicas.
struct Dropout {
  float rate = 0;  // 0: none
  std::uint64_t seed = 0;
  const StepState* state = nullptr;  // null when `rate` is 0
  Index first_element = 0;           // the place of this replica's y[0] in the whole batch
};

// For each element i of y, in channel c:
//   picked[i] = of the pool x pool window of rectify(x, relu_first), the first value v with the greatest
//               pool_direction(norm, c) * v
//   y[i] = chain_output(picked[i], channel_norm(norm, c), activation) * dropout_factor(dropout_mask(dropout), i)
// Pooling first gives the same result as pooling last, since a chain that pools has an activation that never falls.
// Windows do not overlap, and rows and columns that fill no window are left out.
struct Chain {
  Index rows = 0;
  Shape input;
  Shape output;
  bool relu_first = false;  // only with batch norm
  Norm norm;
  Activation activation = Activation::identity;
  Index pool = 1;
  Dropout dropout;
  const void* x = nullptr;
  void* picked = nullptr;  // shaped as y, and kept for the backward pass; null when `pool` is 1 or when not training
  void* y = nullptr;
};

// With v = rectify(x, relu_first): sums[c] = the sum of v over channel c, and sums[channels + c] = that of v * v. The
// variance is their difference, so they must be good to well beyond float's precision.
struct NormSums {
  Index pixels = 0;  // of all rows together
  Index channels = 0;
  bool relu_first = false;
  const void* x = nullptr;
  double* sums = nullptr;
};

// Calls prepare_norm(operation, c) for each channel.
struct PrepareNorm {
  Index channels = 0;
  const double* sums = nullptr;  // NormSums over all replicas; null when not training: the running values are used
  double count = 0;              // values in each sum
  double unbias = 1;             // turns the batch's variance into the estimate that the running variance follows
  float momentum = 0;
  float epsilon = 0;
  float* running_mean = nullptr;
  float* running_variance = nullptr;
  Norm norm;
};

// The first half of the backward pass of a chain with batch norm. For each element i of y, with p = picked[i] (or
// rectify(x[i], relu_first) when `pool` is 1) and n = channel_norm(norm, c):
//   g = chain_gradient(p, n, activation, dy[i] * dropout_factor(mask, i))
//   sums[c] and dbeta[c] = the sum of g;  sums[channels + c] and dgamma[c] = the sum of g * standardize(p, n)
struct ChainSums {
  Chain forward;
  const void* dy = nullptr;
  double* sums = nullptr;
  float* dgamma = nullptr;
  float* dbeta = nullptr;
};

// For each element of x, with v = rectify(x, relu_first): g is as in ChainSums if this is the first element of its
// window with v == picked, and otherwise 0, also outside every window. Then
//   dx = g without batch norm, and with it
//   dx = norm_input_gradient(v, n, relu_first, g, sums[c] / count, sums[channels + c] / count)
struct ChainBackward {
  Chain forward;
  const void* dy = nullptr;
  const double* sums = nullptr;  // ChainSums over all replicas; null without batch norm
  double count = 0;
  void* dx = nullptr;
};

// ---- Other layers

enum class PoolKind { max, average };

// Pooling that a Chain cannot do. The maximum ignores padding, and the average counts it as zeros. A global pool is one
// window as large as the image, so a window need not be square here.
struct Pool {
  PoolKind kind = PoolKind::max;
  Index rows = 0;
  Shape input;
  Shape output;
  Window vertical;
  Window horizontal;
  const void* x = nullptr;
  void* y = nullptr;
};

// Each window's gradient goes to its first maximum, in reading order, or in equal parts to all of it. Where windows
// overlap, the parts add up. `forward.x` and `forward.y` still hold what they held.
struct PoolBackward {
  Pool forward;
  const void* dy = nullptr;
  void* dx = nullptr;
};

// Normalises each pixel over its channels: y = chain_output(x, {mean, inverse_deviation, weight[c], bias[c]}, identity)
struct LayerNorm {
  Index pixels = 0;  // of all rows together
  Index channels = 0;
  float epsilon = 0;
  const void* x = nullptr;
  const float* weight = nullptr;
  const float* bias = nullptr;
  float* mean = nullptr;               // [pixels], kept for the backward pass
  float* inverse_deviation = nullptr;  // [pixels], likewise
  void* y = nullptr;
};

// With n = {mean, inverse_deviation, 1, 0}, g = dy * weight[c], and means over the pixel's channels:
//   dx = norm_input_gradient(x, n, false, g, mean of g, mean of g * standardize(x, n))
// and dweight and dbias are the sums over pixels of dy * standardize(x, n) and of dy.
using LayerNormBackward = Backward<LayerNorm>;

// y = a + b; y may be a or b.
struct Add {
  Index count = 0;
  const void* a = nullptr;
  const void* b = nullptr;
  void* y = nullptr;
};

// ---- Loss and optimizer

enum class LossKind { cross_entropy, mse };

// Calls row_loss(operation, r, x, dx) for each row, and adds the results to totals->loss_sum and totals->correct.
struct Loss {
  LossKind kind = LossKind::cross_entropy;
  Batch batch;
  Index outputs = 0;
  const void* x = nullptr;
  const std::int32_t* labels = nullptr;  // cross_entropy: [samples]
  const float* targets = nullptr;        // mse: [samples, outputs]
  float row_weight = 0;                  // what one row's loss counts for in the gradient
  void* dx = nullptr;                    // null when not training
  StepState* totals = nullptr;           // null when another replica counts these rows
};

// state->gradient_squares = the sum of the squares.
struct GradientSquares {
  Index count = 0;
  const float* gradients = nullptr;
  StepState* state = nullptr;
};

enum class OptimizerKind { sgd, adam, adamw };

struct Optimizer {
  OptimizerKind kind = OptimizerKind::adam;
  double learning_rate = 1e-3;
  double momentum = 0;  // sgd
  bool nesterov = false;
  double beta1 = 0.9;  // adam and adamw
  double beta2 = 0.999;
  double epsilon = 1e-8;
  double weight_decay = 0;
  double clip_norm = 0;  // 0: no clipping
};

enum class ScheduleKind { constant, step, cosine };

// Lengths are in optimizer steps.
struct Schedule {
  ScheduleKind kind = ScheduleKind::constant;
  Index warmup = 0;
  Index total = 1;      // cosine
  double floor = 0;     // cosine: the last rate, as a share of the first
  Index every = 1;      // step
  double factor = 0.1;  // step
};

// Ends a batch: calls advance(operation) once.
struct Advance {
  StepState* state = nullptr;
  Index rows = 0;  // of the whole batch
  bool training = false;
  Optimizer optimizer;
  Schedule schedule;
};

// One pass over all parameters, after Advance. With rule = update_rule(optimizer, state->rates), calls sgd_update or
// adam_update for each.
struct Update {
  Optimizer optimizer;
  const StepState* state = nullptr;
  Index count = 0;
  float* parameters = nullptr;
  const float* gradients = nullptr;
  float* first_moment = nullptr;   // null for sgd without momentum
  float* second_moment = nullptr;  // null for sgd
};

// ---- Replicas

enum class NumberType { float32, float64 };

// Replaces `data` with its sum over the group, the same bits on every replica. The programs of a group hold the same
// AllReduces in the same order, and are run at the same time, each from a thread of its own. A lone replica gets none.
struct AllReduce {
  NumberType type = NumberType::float32;
  Index count = 0;
  void* data = nullptr;
};

using Operation = std::variant<Gather, Export, Dense, DenseBackward, Conv, ConvBackward, Chain, NormSums, PrepareNorm,
                               ChainSums, ChainBackward, Pool, PoolBackward, LayerNorm, LayerNormBackward, Add, Loss,
                               GradientSquares, Advance, Update, AllReduce>;

}  // namespace sweep::engine
