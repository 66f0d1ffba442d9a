// The operations that are one plain pass over their values.

#include "engine/backend/formulas.h"
#include "engine/cpu/channel_sums.h"
#include "engine/cpu/kernels.h"
#include "engine/cpu/loops.h"

namespace sweep::engine::cpu {
namespace {

template <typename Source>
void gather_rows(const Gather op, Index begin, Index end) {
  const auto sample = [&](Index row) {
    return static_cast<const Source*>(op.source) + sample_index(op.batch, row) * op.features;
  };
  constexpr Index ahead = 4;
  constexpr Index cache_line = 64 / sizeof(Source);
  for (Index row = begin; row < end; ++row) {
    // Shuffled rows are in no cache, and the processor cannot guess which comes next.
    if (row + ahead < end) {
      const Source* const later = sample(row + ahead);
      for (Index i = 0; i < std::min(op.features, 16 * cache_line); i += cache_line) __builtin_prefetch(later + i);
    }
    const Source* const x = sample(row);
    float* const y = floats(op.y) + row * op.features;
    SWEEP_INDEPENDENT
    for (Index i = 0; i < op.features; ++i) y[i] = scale_feature(x[i], op.offset[i], op.scale[i]);
  }
}

void update_range(const Update op, Index begin, Index end) {
  const UpdateRule rule = update_rule(op.optimizer, op.state->rates);
  if (op.second_moment != nullptr) {
    SWEEP_INDEPENDENT
    for (Index i = begin; i < end; ++i)
      adam_update(rule, op.gradients[i], op.parameters[i], op.first_moment[i], op.second_moment[i]);
  } else if (op.first_moment != nullptr) {
    SWEEP_INDEPENDENT
    for (Index i = begin; i < end; ++i) sgd_update(rule, op.gradients[i], op.parameters[i], op.first_moment[i]);
  } else {
    for (Index i = begin; i < end; ++i) {
      float velocity = 0;
      sgd_update(rule, op.gradients[i], op.parameters[i], velocity);
    }
  }
}

// Splits flat values between threads at whole cache lines, and calls body(begin, end).
template <typename Body>
Kernel flat_pass(Index count, Body body) {
  constexpr Index block = 64;
  return [=, blocks = Partition(divide_up(count, block), block)] {
    blocks.run([&](Index, Index begin, Index end) { body(begin * block, std::min(count, end * block)); });
  };
}

}  // namespace

Kernel plan(const Gather& op, Scratch&) {
  return [op, rows = Partition(op.batch.rows, op.features)] {
    rows.run([&](Index, Index begin, Index end) {
      op.type == SourceType::uint8 ? gather_rows<std::uint8_t>(op, begin, end) : gather_rows<float>(op, begin, end);
    });
  };
}

Kernel plan(const Export& op, Scratch&) {
  return [op] { std::copy_n(floats(op.x), op.count, op.y); };
}

Kernel plan(const Add& op, Scratch&) {
  return flat_pass(op.count, [a = floats(op.a), b = floats(op.b), y = floats(op.y)](Index begin, Index end) {
    SWEEP_INDEPENDENT
    for (Index i = begin; i < end; ++i) y[i] = a[i] + b[i];
  });
}

Kernel plan(const Loss& op, Scratch& scratch) {
  scratch.reserve(op.batch.rows * Index{sizeof(RowLoss)});
  return [op, rows = Partition(op.batch.rows, 4 * op.outputs), &scratch] {
    auto* const losses = scratch.as<RowLoss>();
    rows.run([&](Index, Index begin, Index end) {
      for (Index row = begin; row < end; ++row) losses[row] = row_loss(op, row, floats(op.x), floats(op.dx));
    });
    for (Index row = 0; op.totals != nullptr && row < op.batch.rows; ++row) {
      op.totals->loss_sum += losses[row].loss;
      op.totals->correct += losses[row].correct;
    }
  };
}

Kernel plan(const GradientSquares& op, Scratch& scratch) {
  return [op, sums = ChannelSums(op.count, 1, scratch)] {
    sums.run(
        [gradients = op.gradients](Index, Index start, Index count, double* squares, double*) {
          SWEEP_INDEPENDENT
          for (Index i = 0; i < count; ++i)
            squares[i] += static_cast<double>(gradients[start + i]) * gradients[start + i];
        },
        [&](Index, double squares, double) { op.state->gradient_squares = squares; });
  };
}

Kernel plan(const Advance& op, Scratch&) {
  return [op] { advance(op); };
}

Kernel plan(const Update& op, Scratch&) {
  return flat_pass(op.count, [op](Index begin, Index end) { update_range(op, begin, end); });
}

Kernel plan_column_sums(Index rows, Index columns, const float* values, float* sums, Scratch& scratch) {
  return [=, totals = ChannelSums(rows, columns, scratch)] {
    totals.run(
        [values](Index, Index start, Index count, double* first, double*) {
          SWEEP_INDEPENDENT
          for (Index i = 0; i < count; ++i) first[i] += values[start + i];
        },
        [&](Index column, double total, double) { sums[column] = static_cast<float>(total); });
  };
}

}  // namespace sweep::engine::cpu
