#include <type_traits>
#include <utility>

#include "engine/backend/formulas.h"
#include "engine/cpu/channel_sums.h"
#include "engine/cpu/kernels.h"
#include "engine/cpu/loops.h"

namespace sweep::engine::cpu {
namespace {

// What a chain needs for each channel, repeated to the length of a run. It lies at the start of the scratch memory.
struct ChannelTable {
  static constexpr Index columns = 7;

  static Index stride(Index channels) { return round_up(run_length(channels), 16); }
  static Index bytes(Index channels) { return columns * stride(channels) * Index{sizeof(float)}; }

  ChannelTable(const Chain& op, const Scratch& scratch, const double* sums = nullptr, double count = 1)
      : length(run_length(op.input.channels)) {
    const Index channels = op.input.channels;
    float* next = scratch.as<float>();
    for (float** column : {&mean, &inverse_deviation, &gamma, &beta, &direction, &mean_g, &mean_gx}) {
      *column = std::exchange(next, next + stride(channels));
    }
    for (Index c = 0; c < channels; ++c) {
      const ChannelNorm norm = channel_norm(op.norm, c);
      for (Index i = c; i < length; i += channels) {
        mean[i] = norm.mean;
        inverse_deviation[i] = norm.inverse_deviation;
        gamma[i] = norm.gamma;
        beta[i] = norm.beta;
        direction[i] = pool_direction(op.norm, c);
        mean_g[i] = sums != nullptr ? static_cast<float>(sums[c] / count) : 0;
        mean_gx[i] = sums != nullptr ? static_cast<float>(sums[channels + c] / count) : 0;
      }
    }
  }

  ChannelNorm norm(Index i) const { return {mean[i], inverse_deviation[i], gamma[i], beta[i]}; }

  Index length;
  float* mean = nullptr;
  float* inverse_deviation = nullptr;
  float* gamma = nullptr;
  float* beta = nullptr;
  float* direction = nullptr;
  float* mean_g = nullptr;
  float* mean_gx = nullptr;
};

// Calls body(activation, factor), where the activation is a constant and factor(i) is dropout's for element i. That
// way the body's loop is compiled once for each case, with no choice left inside it.
template <typename Body>
void specialize(const Chain& op, const Body& body) {
  const auto with = [&](auto activation) {
    if (op.dropout.rate == 0) return body(activation, [](std::uint32_t) { return 1.0F; });
    body(activation, [mask = dropout_mask(op.dropout)](std::uint32_t i) { return dropout_factor(mask, i); });
  };
  switch (op.activation) {
    case Activation::identity:  // NOLINT(bugprone-branch-clone): the template arguments differ
      return with(std::integral_constant<Activation, Activation::identity>());
    case Activation::relu:
      return with(std::integral_constant<Activation, Activation::relu>());
    case Activation::gelu:
      return with(std::integral_constant<Activation, Activation::gelu>());
    case Activation::tanh:
      return with(std::integral_constant<Activation, Activation::tanh>());
    case Activation::sigmoid:
      return with(std::integral_constant<Activation, Activation::sigmoid>());
  }
}

// The next two take one run, from element `start` of y. `values` holds that run before normalisation.

void output_run(const Chain& op, const ChannelTable table, const float* values, Index start, Index count) {
  float* const y = floats(op.y) + start;
  const bool relu_first = op.relu_first;
  specialize(op, [=](auto activation, auto factor) {
    SWEEP_INDEPENDENT
    for (Index i = 0; i < count; ++i) {
      y[i] = chain_output(rectify(values[i], relu_first), table.norm(i), activation) *
             factor(static_cast<std::uint32_t>(start) + static_cast<std::uint32_t>(i));
    }
  });
}

void gradient_run(const Chain& op, const ChannelTable table, const float* values, const float* dy, Index start,
                  Index count, float* g) {
  const bool relu_first = op.relu_first;
  specialize(op, [=](auto activation, auto factor) {
    SWEEP_INDEPENDENT
    for (Index i = 0; i < count; ++i) {
      g[i] = chain_gradient(rectify(values[i], relu_first), table.norm(i), activation,
                            dy[start + i] * factor(static_cast<std::uint32_t>(start) + static_cast<std::uint32_t>(i)));
    }
  });
}

// A chain is done one line of y at a time, so that what passes between its stages stays in the nearest cache. Without
// pooling, a line is just a run.
struct Lines {
  explicit Lines(const Chain& op)
      : total(op.rows * op.output.size()),
        length(op.pool > 1 ? op.output.width * op.output.channels : run_length(op.output.channels)),
        partition(divide_up(total, length), length * op.pool * op.pool) {}

  Index total;
  Index length;
  Partition partition;
};

// Where in x the windows of a line start.
Index window_start(const Chain& op, Index line) {
  return line / op.output.height * op.input.size() +
         line % op.output.height * op.pool * op.input.width * op.input.channels;
}

// Calls body(offset into x's line, offset into y's line, whether it is its window's first) for each pixel of a line's
// windows, in reading order.
template <typename Body>
void for_window_pixels(const Chain& op, const Body& body) {
  const Index channels = op.input.channels;
  for (Index down = 0; down < op.pool; ++down) {
    for (Index column = 0; column < op.output.width; ++column) {
      for (Index across = 0; across < op.pool; ++across) {
        body((down * op.input.width + column * op.pool + across) * channels, column * channels, down + across == 0);
      }
    }
  }
}

void pick_line(const Chain& op, const ChannelTable table, Index line, float* picked) {
  const float* const x = floats(op.x) + window_start(op, line);
  const Index channels = op.input.channels;
  const bool relu_first = op.relu_first;
  for_window_pixels(op, [=](Index from, Index to, bool first) {
    if (first) {
      SWEEP_INDEPENDENT
      for (Index c = 0; c < channels; ++c) picked[to + c] = rectify(x[from + c], relu_first);
      return;
    }
    SWEEP_INDEPENDENT
    for (Index c = 0; c < channels; ++c) {
      const float value = rectify(x[from + c], relu_first);
      const float best = picked[to + c];
      picked[to + c] = value * table.direction[c] > best * table.direction[c] ? value : best;
    }
  });
}

// Calls body(gradient), where gradient(i, x, g) gives dx for place i of the table.
template <typename Body>
void with_input_gradient(const Chain& op, const ChannelTable table, const Body& body) {
  if (op.norm.mean == nullptr) return body([](Index, float, float g) { return g; });
  body([table, relu_first = op.relu_first](Index i, float x, float g) {
    return norm_input_gradient(x, table.norm(i), relu_first, g, table.mean_g[i], table.mean_gx[i]);
  });
}

// Gives each of a line's gradients `g` to the element that was picked. It uses them up.
void scatter_line(const ChainBackward& backward, const ChannelTable table, Index line, float* g) {
  const Chain& op = backward.forward;
  const Index channels = op.input.channels;
  const Index row_length = op.input.width * channels;
  const float* const x = floats(op.x) + window_start(op, line);
  float* const dx = floats(backward.dx) + window_start(op, line);
  const float* const picked = floats(op.picked) + line * op.output.width * channels;
  const bool relu_first = op.relu_first;
  with_input_gradient(op, table, [&](auto gradient) {
    for_window_pixels(op, [=](Index from, Index to, bool) {
      SWEEP_INDEPENDENT
      for (Index c = 0; c < channels; ++c) {
        const float value = rectify(x[from + c], relu_first);
        const float left = g[to + c];
        const bool chosen = value == picked[to + c];
        dx[from + c] = gradient(c, value, chosen ? left : 0.0F);
        g[to + c] = chosen ? 0.0F : left;
      }
    });
    // Batch norm saw the pixels that fill no window, too.
    const bool last_line = (line + 1) % op.output.height == 0;
    const Index rows = op.pool + (last_line ? op.input.height % op.pool : 0);
    for (Index row = 0; row < rows; ++row) {
      const Index covered = row < op.pool ? op.output.width * op.pool * channels : 0;
      for_runs(row * row_length + covered, (row + 1) * row_length, table.length, [=](Index start, Index count) {
        SWEEP_INDEPENDENT
        for (Index i = 0; i < count; ++i) dx[start + i] = gradient(i, rectify(x[start + i], relu_first), 0.0F);
      });
    }
  });
}

}  // namespace

Kernel plan(const Chain& op, Scratch& scratch) {
  scratch.reserve(ChannelTable::bytes(op.input.channels));
  return [op, lines = Lines(op), &scratch] {
    const ChannelTable table(op, scratch);
    float* const picked = floats(op.picked != nullptr ? op.picked : op.y);
    const float* const values = op.pool > 1 ? picked : floats(op.x);
    lines.partition.run([&](Index, Index begin, Index end) {
      for (Index line = begin; line < end; ++line) {
        const Index first = line * lines.length;
        if (op.pool > 1) pick_line(op, table, line, picked + first);
        for_runs(first, std::min(lines.total, first + lines.length), table.length,
                 [&](Index start, Index count) { output_run(op, table, values + start, start, count); });
      }
    });
  };
}

Kernel plan(const NormSums& op, Scratch& scratch) {
  return [op, sums = ChannelSums(op.pixels, op.channels, scratch)] {
    sums.run(
        [x = floats(op.x), relu_first = op.relu_first](Index, Index start, Index count, double* first, double* second) {
          SWEEP_INDEPENDENT
          for (Index i = 0; i < count; ++i) {
            const double value = rectify(x[start + i], relu_first);
            first[i] += value;
            second[i] += value * value;
          }
        },
        [&](Index channel, double first, double second) {
          op.sums[channel] = first;
          op.sums[op.channels + channel] = second;
        });
  };
}

Kernel plan(const PrepareNorm& op, Scratch&) {
  return [op] {
    for (Index channel = 0; channel < op.channels; ++channel) prepare_norm(op, channel);
  };
}

Kernel plan(const ChainSums& op, Scratch& scratch) {
  const Chain& chain = op.forward;
  const Index channels = chain.output.channels;
  // After the table, a run of gradients for each thread.
  const Index stride = ChannelTable::stride(channels);
  const ChannelSums sums(chain.rows * chain.output.pixels(), channels, scratch,
                         ChannelTable::bytes(channels) + thread_count() * stride * Index{sizeof(float)});
  return [=, &scratch] {
    const ChannelTable table(chain, scratch);
    const float* const values = floats(chain.pool > 1 ? chain.picked : chain.x);
    sums.run(
        [&, table, values, relu_first = chain.relu_first](Index part, Index start, Index count, double* first,
                                                          double* second) {
          float* const g = scratch.as<float>() + (ChannelTable::columns + part) * stride;
          gradient_run(chain, table, values + start, floats(op.dy), start, count, g);
          SWEEP_INDEPENDENT
          for (Index i = 0; i < count; ++i) {
            first[i] += g[i];
            second[i] += g[i] * standardize(rectify(values[start + i], relu_first), table.norm(i));
          }
        },
        [&](Index channel, double first, double second) {
          op.dbeta[channel] = static_cast<float>(op.sums[channel] = first);
          op.dgamma[channel] = static_cast<float>(op.sums[channels + channel] = second);
        });
  };
}

Kernel plan(const ChainBackward& op, Scratch& scratch) {
  const Chain& chain = op.forward;
  const Lines lines(chain);
  // After the table, a line of gradients for each thread.
  const Index table_floats = ChannelTable::columns * ChannelTable::stride(chain.input.channels);
  const Index stride = round_up(lines.length, 16);
  scratch.reserve((table_floats + lines.partition.parts() * stride) * Index{sizeof(float)});
  return [=, &scratch] {
    const ChannelTable table(chain, scratch, op.sums, op.count);
    const float* const values = floats(chain.pool > 1 ? chain.picked : chain.x);
    lines.partition.run([&, values, relu_first = chain.relu_first](Index part, Index begin, Index end) {
      float* const g = scratch.as<float>() + table_floats + part * stride;
      for (Index line = begin; line < end; ++line) {
        const Index first = line * lines.length;
        const Index size = std::min(lines.length, lines.total - first);
        for_runs(first, first + size, table.length, [&](Index start, Index count) {
          gradient_run(chain, table, values + start, floats(op.dy), start, count, g + (start - first));
        });
        if (chain.pool > 1) {
          scatter_line(op, table, line, g);
          continue;
        }
        with_input_gradient(chain, table, [=, dx = floats(op.dx) + first](auto gradient) {
          SWEEP_INDEPENDENT
          for (Index i = 0; i < size; ++i) dx[i] = gradient(i, rectify(values[first + i], relu_first), g[i]);
        });
      }
    });
  };
}

}  // namespace sweep::engine::cpu
