#include "engine/model/step.h"

#include <functional>
#include <span>
#include <utility>

#include "support/random.h"

namespace sweep::engine {
namespace {

constexpr Index arena_alignment = 256;

// Plans the forward pass layer by layer. Each leaves behind a function that plans its part of the backward pass.
class StepBuilder {
 public:
  StepBuilder(const StepContext& context, Arena& arena, bool training)
      : context_(context), share_(context.share), arena_(arena), training_(training) {}

  // Gives the model's outputs.
  void* forward() {
    const Shape& input = context_.architecture->input;
    Value value{activations(input)};
    add(Gather{batch(), input.size(), context_.input_type, context_.inputs, context_.input_offset, context_.input_scale,
               value.data});
    return sequence(context_.architecture->layers, value, tape_).data;
  }

  // Gives the gradient at the outputs, when training.
  void* loss(const void* outputs) {
    const Index width = context_.architecture->outputs;
    const bool classes = context_.loss == LossKind::cross_entropy;
    void* gradient = training_ ? activations({1, 1, width}) : nullptr;
    add(Loss{.kind = context_.loss,
             .batch = batch(),
             .outputs = width,
             .x = outputs,
             .labels = classes ? static_cast<const std::int32_t*>(context_.targets) : nullptr,
             .targets = classes ? nullptr : static_cast<const float*>(context_.targets),
             .row_weight = 1 / static_cast<float>(share_.batch_rows * share_.copies),
             .dx = gradient,
             .totals = share_.counts ? context_.state : nullptr});
    return gradient;
  }

  void backward(void* gradient) {
    const Index length = context_.architecture->parameter_length;
    rewind(tape_, gradient);
    all_reduce(NumberType::float32, length, context_.gradients);
    if (context_.optimizer.clip_norm > 0) add(GradientSquares{length, context_.gradients, context_.state});
  }

  void add(const Operation& operation) { operations_.push_back(operation); }

  std::vector<Operation> finish() {
    add(Advance{context_.state, share_.batch_rows, training_, context_.optimizer, context_.schedule});
    if (training_) {
      add(Update{context_.optimizer, context_.state, context_.architecture->parameter_length, context_.parameters,
                 context_.gradients, context_.first_moment, context_.second_moment});
    }
    return std::move(operations_);
  }

 private:
  struct Value {
    void* data = nullptr;
    bool wants_gradient = false;  // something before it learns
  };
  // From the gradient at a layer's output to the one at its input, which is null if it is not wanted.
  using BackwardStep = std::function<void*(void* dy)>;
  using Tape = std::vector<BackwardStep>;

  Value sequence(std::span<const Layer> layers, Value value, Tape& tape) {
    while (!layers.empty()) {
      const std::size_t before = layers.size();
      value = chain(layers, value, tape);
      if (layers.size() < before) continue;
      value = single(layers.front(), value, tape);
      layers = layers.subspan(1);
    }
    return value;
  }

  // Leaves `dy` as it is, and gives it back if the tape is empty.
  void* rewind(const Tape& tape, void* dy) {
    void* gradient = dy;
    for (auto step = tape.rbegin(); step != tape.rend() && gradient != nullptr; ++step) {
      void* const earlier = (*step)(gradient);
      if (gradient != dy) arena_.give_back(gradient);
      gradient = earlier;
    }
    return gradient;
  }

  Value single(const Layer& layer, Value x, Tape& tape) {
    if (layer.kind == LayerKind::flatten) return x;
    if (layer.kind == LayerKind::residual) return residual(layer, x, tape);
    void* y = activations(layer.output);
    const float* weight = at(context_.parameters, layer.weight);
    const float* bias = at(context_.parameters, layer.bias);
    if (layer.kind == LayerKind::dense) {
      return weighted(Dense{share_.rows, layer.input.channels, layer.output.channels, x.data, weight, bias, y}, layer,
                      x, tape);
    }
    if (layer.kind == LayerKind::conv) {
      return weighted(Conv{share_.rows, layer.input, layer.output, layer.vertical, x.data, weight, bias, y}, layer, x,
                      tape);
    }
    if (layer.kind == LayerKind::layer_norm) {
      const Index pixels = share_.rows * layer.input.pixels();
      return weighted(LayerNorm{pixels, layer.input.channels, layer.epsilon, x.data, weight, bias,
                                numbers<float>(pixels), numbers<float>(pixels), y},
                      layer, x, tape);
    }
    const Pool pool{layer.pool, share_.rows, layer.input, layer.output, layer.vertical, layer.horizontal, x.data, y};
    add(pool);
    tape.emplace_back([=, this](void* dy) {
      void* dx = gradient_for(x, pool.input);
      if (dx != nullptr) add(PoolBackward{pool, dy, dx});
      return dx;
    });
    return {y, x.wants_gradient};
  }

  template <typename Forward>
  Value weighted(const Forward& forward, const Layer& layer, Value x, Tape& tape) {
    add(forward);
    tape.emplace_back([=, this, &layer](void* dy) {
      void* dx = gradient_for(x, layer.input);
      add(Backward<Forward>{forward, dy, dx, at(context_.gradients, layer.weight), at(context_.gradients, layer.bias)});
      return dx;
    });
    return {forward.y, true};
  }

  Value residual(const Layer& layer, Value x, Tape& tape) {
    Tape body_tape;
    Tape shortcut_tape;
    const Value body = sequence(layer.body, x, body_tape);
    const Value shortcut = sequence(layer.shortcut, x, shortcut_tape);
    void* y = activations(layer.output);
    add(Add{share_.rows * layer.output.size(), body.data, shortcut.data, y});
    tape.emplace_back([=, this, &layer](void* dy) {
      void* const through_body = rewind(body_tape, dy);
      void* const through_shortcut = rewind(shortcut_tape, dy);
      void* dx = gradient_for(x, layer.input);
      if (dx == nullptr) return dx;
      add(Add{share_.rows * layer.input.size(), through_body, through_shortcut, dx});
      for (void* part : {through_body, through_shortcut}) {
        if (part != dy) arena_.give_back(part);
      }
      return dx;
    });
    return {y, body.wants_gradient || shortcut.wants_gradient};
  }

  // Takes from the front of `layers` as many as one Chain can do, which may be none.
  Value chain(std::span<const Layer>& layers, Value x, Tape& tape) {
    const auto take_if = [&](LayerKind kind, bool allowed = true) -> const Layer* {
      if (layers.empty() || layers.front().kind != kind || !allowed) return nullptr;
      return std::exchange(layers, layers.subspan(1)).data();
    };
    Chain op{.rows = share_.rows, .input = layers.front().input, .output = layers.front().input, .x = x.data};
    op.relu_first = take_if(LayerKind::activation, layers.size() > 1 && layers[0].activation == Activation::relu &&
                                                       layers[1].kind == LayerKind::batch_norm) != nullptr;
    const Layer* norm = take_if(LayerKind::batch_norm);
    if (const Layer* layer = take_if(LayerKind::activation)) op.activation = layer->activation;
    if (const Layer* layer =
            take_if(LayerKind::pool, op.activation != Activation::gelu && !layers.empty() && tiles(layers.front()))) {
      op.pool = layer->vertical.size;
      op.output = layer->output;
    }
    if (const Layer* layer = take_if(LayerKind::dropout); layer != nullptr && layer->rate > 0 && training_) {
      op.dropout = {layer->rate, derive_seed(context_.dropout_seed, dropouts_++), context_.state,
                    share_.first_row * op.output.size()};
    }
    if (norm == nullptr && op.activation == Activation::identity && op.pool == 1 && op.dropout.rate == 0) return x;

    if (norm != nullptr) op.norm = prepare_batch_norm(*norm, op);
    if (training_ && op.pool > 1) op.picked = activations(op.output);
    op.y = activations(op.output);
    add(op);
    tape.emplace_back([=, this](void* dy) { return chain_backward(op, norm, x, dy); });
    return {op.y, x.wants_gradient || norm != nullptr};
  }

  static bool tiles(const Layer& pool) {
    const Window& window = pool.vertical;
    return pool.pool == PoolKind::max && window.size == pool.horizontal.size && window.stride == window.size &&
           window.padding == 0;
  }

  // The statistics are those of the whole batch, so that training does not depend on the number of replicas.
  Norm prepare_batch_norm(const Layer& layer, const Chain& op) {
    const Index channels = op.input.channels;
    const auto values = static_cast<double>(share_.batch_rows * op.input.pixels());
    const Norm norm{numbers<float>(channels), numbers<float>(channels), at(context_.parameters, layer.weight),
                    at(context_.parameters, layer.bias)};
    double* sums = nullptr;
    if (training_) {
      sums = numbers<double>(2 * channels);
      add(NormSums{op.rows * op.input.pixels(), channels, op.relu_first, op.x, sums});
      all_reduce(NumberType::float64, 2 * channels, sums);
    }
    add(PrepareNorm{channels, sums, summed_values(op), values > 1 ? values / (values - 1) : 1, layer.rate,
                    layer.epsilon, at(context_.statistics, layer.running_mean),
                    at(context_.statistics, layer.running_variance), norm});
    return norm;
  }

  void* chain_backward(const Chain& op, const Layer* norm, Value x, void* dy) {
    double* sums = nullptr;
    if (norm != nullptr) {
      sums = numbers<double>(2 * op.input.channels);
      add(ChainSums{op, dy, sums, at(context_.gradients, norm->weight), at(context_.gradients, norm->bias)});
    }
    void* dx = gradient_for(x, op.input);
    if (dx == nullptr) return dx;
    if (sums != nullptr) all_reduce(NumberType::float64, 2 * op.input.channels, sums);
    add(ChainBackward{op, dy, sums, summed_values(op), dx});
    return dx;
  }

  double summed_values(const Chain& op) const {
    return static_cast<double>(share_.batch_rows * share_.copies * op.input.pixels());
  }

  void all_reduce(NumberType type, Index count, void* data) {
    if (share_.replicas > 1) add(AllReduce{type, count, data});
  }

  Batch batch() const { return {context_.state, context_.order, share_.first_row, share_.rows}; }

  void* activations(const Shape& shape) {
    return arena_.take(share_.rows * shape.size() * static_cast<Index>(activation_bytes(context_.precision)));
  }
  void* gradient_for(Value value, const Shape& shape) { return value.wants_gradient ? activations(shape) : nullptr; }

  template <typename Number>
  Number* numbers(Index count) {
    return static_cast<Number*>(arena_.take(count * static_cast<Index>(sizeof(Number))));
  }

  static float* at(float* store, Index offset) {
    return store == nullptr || offset == Layer::none ? nullptr : store + offset;
  }

  const StepContext& context_;
  const Share& share_;
  Arena& arena_;
  bool training_;
  std::vector<Operation> operations_;
  Tape tape_;
  std::uint64_t dropouts_ = 0;
};

}  // namespace

// A counting arena starts above zero, since a null address means that there is no such value.
Arena::Arena(void* block) : start_(block != nullptr ? reinterpret_cast<std::uintptr_t>(block) : arena_alignment) {}

void* Arena::take(Index bytes) {
  bytes = (bytes + arena_alignment - 1) / arena_alignment * arena_alignment;
  // A small value must not tie up a large part.
  if (const auto fit = free_.lower_bound(bytes); fit != free_.end() && fit->first / 8 <= bytes)
    return free_.extract(fit).mapped();
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the host never reads through it
  void* part = reinterpret_cast<void*>(start_ + static_cast<std::uintptr_t>(used_));
  used_ += bytes;
  sizes_[part] = bytes;
  return part;
}

void Arena::give_back(void* part) { free_.emplace(sizes_.at(part), part); }

Share Share::of(Index batch_rows, int rank, int replicas) {
  if (batch_rows < replicas) return {batch_rows, 0, batch_rows, replicas, replicas, rank == 0};
  const Index first = batch_rows * rank / replicas;
  return {batch_rows, first, batch_rows * (rank + 1) / replicas - first, replicas};
}

std::vector<Operation> training_step(const StepContext& context, Arena& arena) {
  StepBuilder builder(context, arena, true);
  builder.backward(builder.loss(builder.forward()));
  return builder.finish();
}

std::vector<Operation> validation_step(const StepContext& context, Arena& arena) {
  StepBuilder builder(context, arena, false);
  builder.loss(builder.forward());
  return builder.finish();
}

std::vector<Operation> prediction_step(const StepContext& context, Arena& arena, float* outputs) {
  StepBuilder builder(context, arena, false);
  const void* y = builder.forward();
  builder.add(Export{context.share.rows * context.architecture->outputs, y, outputs});
  return builder.finish();
}

}  // namespace sweep::engine
