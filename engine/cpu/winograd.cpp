#include "engine/cpu/winograd.h"

#include <algorithm>

#include "engine/cpu/loops.h"
#include "engine/cpu/onednn.h"
#include "engine/cpu/winograd_transforms.h"

namespace sweep::engine::cpu {
namespace winograd {
namespace {

// The place of a tile's or a patch's first pixel, which may lie in the padding.
struct Corner {
  Index image = 0;
  Index top = 0;
  Index left = 0;

  bool holds(const Shape& shape, int i, int j) const {
    return static_cast<std::uint64_t>(top + i) < static_cast<std::uint64_t>(shape.height) &&
           static_cast<std::uint64_t>(left + j) < static_cast<std::uint64_t>(shape.width);
  }
  Index offset(const Shape& shape, int i, int j) const {
    return ((image * shape.height + top + i) * shape.width + left + j) * shape.channels;
  }
};

// A strip is a row of tiles. Strips are done in blocks whose planes fit the cache: [36, block rows, channels], with a
// row for each tile. The sum over channels is then one matrix product for each plane.
template <int kernel, Vectors vectors>
class Convolution {
 public:
  Convolution(const Conv& op, Scratch& scratch)
      : op_(op),
        inputs_(op.input.channels),
        outputs_(op.output.channels),
        across_(divide_up(op.output.width, tile)),
        down_(divide_up(op.output.height, tile)),
        strips_(op.rows * down_),
        scratch_(scratch) {
    constexpr Index cache_floats = 100'000;
    constexpr Index least_tiles = 64;  // with fewer, the products wait for their weights
    const Index tiles = std::max(least_tiles, cache_floats / (planes * (inputs_ + outputs_))) * thread_count();
    block_strips_ = divide_up(strips_, divide_up(strips_, divide_up(tiles, across_)));
    // With an odd number the planes start in different cache sets.
    block_rows_ = block_strips_ * across_ | 1;
    scratch.reserve(scratch_bytes());
  }

  Kernel forward() const {
    return [*this, product = multiply({.rows = block_rows_, .depth = inputs_, .columns = outputs_})] {
      transform_weights_by_input();
      for (Index first = 0; first < strips_; first += block_strips_) {
        spread<interpolation()>(first, floats(op_.x), op_.input, op_.window.padding, input_planes());
        product(input_planes(), weight_planes(), output_planes());
        collect_outputs(first);
      }
    };
  }

  // Each stage of the forward pass is linear, so this is their transposes in reverse.
  Kernel backward(const ConvBackward& op) const {
    Product weights{.rows = outputs_, .depth = block_rows_, .columns = inputs_, .a_transposed = true};
    const ProductKernel start_weights = multiply(weights);
    weights.accumulate = true;
    const ProductKernel add_weights = multiply(weights);
    const ProductKernel inputs = multiply({.rows = block_rows_, .depth = outputs_, .columns = inputs_});
    const Kernel bias = op.dbias == nullptr ? nullptr
                                            : plan_column_sums(op_.rows * op_.output.pixels(), outputs_, floats(op.dy),
                                                               op.dbias, scratch_);
    return [=, *this] {
      if (bias) bias();
      if (op.dx != nullptr) transform_weights(op_.weight, outputs_, inputs_, {kernel * kernel * inputs_, inputs_});
      for (Index first = 0; first < strips_; first += block_strips_) {
        spread<interpolation()>(first, floats(op_.x), op_.input, op_.window.padding, input_planes());
        spread<powers<tile>(false)>(first, floats(op.dy), op_.output, 0, output_planes());
        (first == 0 ? start_weights : add_weights)(output_planes(), input_planes(), weight_gradient_planes());
        if (op.dx == nullptr) continue;
        inputs(output_planes(), weight_planes(), input_planes());
        collect_input_gradients(first, floats(op.dx));
      }
      collect_weight_gradients(op.dweight);
    };
  }

 private:
  using Vector = Lanes<vectors>;
  using Value = typename Vector::Value;
  static constexpr Index lanes = Vector::count;
  static constexpr int tile = patch - kernel + 1;

  struct WeightStrides {
    Index row;
    Index tap;
  };

  // The scratch memory, in order.
  Index weight_floats() const { return planes * inputs_ * outputs_; }
  float* weight_planes() const { return scratch_.as<float>(); }
  float* weight_gradient_planes() const { return weight_planes() + weight_floats(); }
  float* input_planes() const { return weight_gradient_planes() + weight_floats(); }
  float* output_planes() const { return input_planes() + planes * block_rows_ * inputs_; }
  Index scratch_bytes() const {
    return round_up(2 * weight_floats() + planes * block_rows_ * (inputs_ + outputs_), 64) * Index{sizeof(float)};
  }

  ProductKernel multiply(Product product) const {
    product.batch = planes;
    product.scratch_start = scratch_bytes();
    return plan_product(product, scratch_);
  }

  Index strips_from(Index first) const { return std::min(block_strips_, strips_ - first); }

  // Calls body(corner, row of the planes) for each tile of every `step`th strip of a block, from its strip `start` on.
  template <typename Body>
  void for_tiles(Index first, Index padding, const Body& body, Index start = 0, Index step = 1) const {
    const Index count = divide_up(strips_from(first) - start, step);
    if (count <= 0) return;
    Partition(count, across_ * planes * inputs_).run_with<vectors>([&](Index, Index begin, Index end) {
      const Body local = body;  // whose captures no store can change
      for (Index strip = start + begin * step; strip < start + end * step; strip += step) {
        for (Index column = 0; column < across_; ++column) {
          local(Corner{(first + strip) / down_, (first + strip) % down_ * tile - padding, column * tile - padding},
                strip * across_ + column);
        }
      }
    });
  }

  // Transforms a block's part of the images into planes.
  template <auto matrix>
  void spread(Index first, const float* images, const Shape shape, Index padding, float* result) const {
    static constexpr float zeros[lanes] = {};
    const Index plane = block_rows_ * shape.channels;
    for_tiles(first, padding, [=](const Corner corner, Index row) {
      Vector::for_groups(shape.channels, [&](Index c) {
        transform<matrix, vectors>(
            [&](int i, int j) { return corner.holds(shape, i, j) ? images + corner.offset(shape, i, j) + c : zeros; },
            [&](int i, int j, const Value& value) {
              Vector::at(result + (i * patch + j) * plane + row * shape.channels + c) = value;
            });
      });
    });
    // Rows without a tile must add nothing to the weights' gradient.
    const Index used = strips_from(first) * across_ * shape.channels;
    for (Index i = 0; i < planes; ++i) std::fill(result + i * plane + used, result + (i + 1) * plane, 0.0F);
  }

  void collect_outputs(Index first) const {
    const Index plane = block_rows_ * outputs_;
    for_tiles(first, 0,
              [plane, shape = op_.output, source = output_planes(), bias = op_.bias, y = floats(op_.y)](
                  const Corner corner, Index row) {
                Vector::for_groups(shape.channels, [&](Index c) {
                  const Value offset = bias != nullptr ? Vector::at(bias + c) : Value{};
                  transform<powers<tile>(false).transposed(), vectors>(
                      [&](int i, int j) { return source + (i * patch + j) * plane + row * shape.channels + c; },
                      [&](int i, int j, const Value& value) {
                        if (corner.holds(shape, i, j)) Vector::at(y + corner.offset(shape, i, j) + c) = value + offset;
                      });
                });
              });
  }

  void collect_input_gradients(Index first, float* dx) const {
    // Patches overlap and add up, so an image is cleared when its first strip comes.
    const Index size = op_.input.size();
    std::fill(dx + divide_up(first, down_) * size, dx + divide_up(first + strips_from(first), down_) * size, 0.0F);
    const Index plane = block_rows_ * inputs_;
    const auto add_patch = [plane, dx, shape = op_.input, source = input_planes()](const Corner corner, Index row) {
      static constexpr auto ramp = [] {
        std::array<float, 2 * lanes> values{};
        std::fill(values.begin() + lanes, values.end(), 1.0F);
        return values;
      }();
      Vector::for_groups(shape.channels, [&](Index c) {
        // 0 for the channels that the group before has added.
        const Value fresh = Vector::at(&ramp[c % lanes == 0 ? lanes : c % lanes]);
        transform<interpolation().transposed(), vectors>(
            [&](int i, int j) { return source + (i * patch + j) * plane + row * shape.channels + c; },
            [&](int i, int j, const Value& value) {
              if (corner.holds(shape, i, j)) Vector::at(dx + corner.offset(shape, i, j) + c) += value * fresh;
            });
      });
    };
    // Strips this far apart do not overlap, so threads can take them at the same time.
    constexpr Index apart = divide_up(patch, tile);
    for (Index start = 0; start < apart; ++start) for_tiles(first, op_.window.padding, add_patch, start, apart);
  }

  // Gives planes of [rows, columns], from weights whose columns are adjacent.
  void transform_weights(const float* weights, Index rows, Index columns, WeightStrides strides) const {
    Partition(rows, planes * columns).run_with<vectors>([=, result = weight_planes()](Index, Index begin, Index end) {
      for (Index row = begin; row < end; ++row) {
        Vector::for_groups(columns, [&](Index c) {
          transform<powers<kernel>(true), vectors>(
              [&](int i, int j) { return weights + row * strides.row + (i * kernel + j) * strides.tap + c; },
              [&](int i, int j, const Value& value) {
                Vector::at(result + ((i * patch + j) * rows + row) * columns + c) = value;
              });
        });
      }
    });
  }

  void transform_weights_by_input() const {
    float* const transposed = weight_gradient_planes();  // idle in the forward pass
    const Index length = kernel * kernel * inputs_;
    Partition(length, outputs_).run_with<vectors>([&](Index, Index begin, Index end) {
      for (Index i = begin; i < end; ++i) {
        for (Index output = 0; output < outputs_; ++output)
          transposed[i * outputs_ + output] = op_.weight[output * length + i];
      }
    });
    transform_weights(transposed, inputs_, outputs_, {outputs_, inputs_ * outputs_});
  }

  void collect_weight_gradients(float* dweight) const {
    Partition(outputs_, planes * inputs_)
        .run_with<vectors>([dweight, rows = outputs_, columns = inputs_, source = weight_gradient_planes()](
                               Index, Index begin, Index end) {
          for (Index row = begin; row < end; ++row) {
            Vector::for_groups(columns, [&](Index c) {
              transform<powers<kernel>(true).transposed(), vectors>(
                  [&](int i, int j) { return source + ((i * patch + j) * rows + row) * columns + c; },
                  [&](int i, int j, const Value& value) {
                    Vector::at(dweight + ((row * kernel + i) * kernel + j) * columns + c) = value;
                  });
            });
          }
        });
  }

  Conv op_;
  Index inputs_;
  Index outputs_;
  Index across_;
  Index down_;
  Index strips_;
  Index block_strips_ = 0;
  Index block_rows_ = 0;
  Scratch& scratch_;
};

template <typename Body>
Kernel with_convolution(const Conv& op, Scratch& scratch, const Body& body) {
  return with_vectors(best_vectors(), [&](auto vectors) {
    return op.window.size == 3 ? body(Convolution<3, vectors>(op, scratch))
                               : body(Convolution<5, vectors>(op, scratch));
  });
}

}  // namespace
}  // namespace winograd

bool suits_winograd(const Conv& op) {
  const Index kernel = op.window.size;
  if ((kernel != 3 && kernel != 5) || op.window.stride != 1) return false;
  if (std::min(op.input.channels, op.output.channels) < 16) return false;
  const Index tile = winograd::patch - kernel + 1;
  const Index tiles = divide_up(op.output.height, tile) * divide_up(op.output.width, tile);
  return op.rows * tiles >= 32 && 2 * tiles * winograd::planes <= op.output.pixels() * kernel * kernel;
}

Kernel plan_winograd(const Conv& op, Scratch& scratch) {
  return winograd::with_convolution(op, scratch, [](const auto& convolution) { return convolution.forward(); });
}

Kernel plan_winograd(const ConvBackward& op, Scratch& scratch) {
  return winograd::with_convolution(op.forward, scratch,
                                    [&](const auto& convolution) { return convolution.backward(op); });
}

}  // namespace sweep::engine::cpu
