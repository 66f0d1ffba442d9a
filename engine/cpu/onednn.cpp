#include "engine/cpu/onednn.h"

#include <oneapi/dnnl/dnnl.hpp>
#include <unordered_map>

#include "engine/cpu/loops.h"

namespace sweep::engine::cpu {
namespace {

using Layout = dnnl::memory::desc;
using Tag = dnnl::memory::format_tag;
constexpr auto f32 = dnnl::memory::data_type::f32;

const dnnl::engine& onednn_engine() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

// oneDNN's own scratch memory belongs to the thread that planned a primitive, and ours may run on another.
dnnl::primitive_attr our_scratch() {
  dnnl::primitive_attr attributes;
  attributes.set_scratchpad_mode(dnnl::scratchpad_mode::user);
  return attributes;
}

// The one place where versions 2 and 3 differ. A backward primitive takes its forward one as `hint`.
template <typename Primitive, typename... Hint>
auto describer(const dnnl::primitive_attr& attributes, const Hint&... hint) {
  return [=](const auto&... arguments) {
#if DNNL_VERSION_MAJOR >= 3
    return typename Primitive::primitive_desc(onednn_engine(), arguments..., hint..., attributes);
#else
    return typename Primitive::primitive_desc(typename Primitive::desc(arguments...), attributes, onednn_engine(),
                                              hint...);
#endif
  };
}

// A primitive with its arguments.
class Call {
 public:
  Call(const dnnl::primitive_desc_base& description, Scratch& scratch, Index scratch_start)
      : primitive_(description.get()), scratch_(scratch), scratch_start_(scratch_start) {
    scratch.reserve(scratch_start + static_cast<Index>(description.scratchpad_desc().get_size()));
    bind(DNNL_ARG_SCRATCHPAD, description.scratchpad_desc());
  }

  void bind(int argument, const Layout& layout, const void* data = nullptr) {
    arguments_.emplace(argument, dnnl::memory(layout, onednn_engine(), const_cast<void*>(data)));
  }
  void point(int argument, const void* data) const { arguments_.at(argument).set_data_handle(const_cast<void*>(data)); }

  void operator()() const {
    point(DNNL_ARG_SCRATCHPAD, scratch_.as<std::byte>() + scratch_start_);
    primitive_.execute(stream_, arguments_);
    stream_.wait();
  }

 private:
  dnnl::primitive primitive_;
  std::unordered_map<int, dnnl::memory> arguments_;
  mutable dnnl::stream stream_{onednn_engine()};
  Scratch& scratch_;
  Index scratch_start_;
};

// A convolution in oneDNN's terms. It picks its own layout for the weights, which are kept at the start of the scratch.
struct DirectConv {
  explicit DirectConv(const Conv& op)
      : x({op.rows, op.input.channels, op.input.height, op.input.width}, f32, Tag::nhwc),
        y({op.rows, op.output.channels, op.output.height, op.output.width}, f32, Tag::nhwc),
        weight({op.output.channels, op.input.channels, op.window.size, op.window.size}, f32, Tag::ohwi),
        any_weight({op.output.channels, op.input.channels, op.window.size, op.window.size}, f32, Tag::any),
        bias(op.bias != nullptr ? Layout({op.output.channels}, f32, Tag::x) : Layout()),
        strides(2, op.window.stride),
        before(2, op.window.padding),
        after{padding_after(op.input.height, op.output.height, op.window),
              padding_after(op.input.width, op.output.width, op.window)} {}

  static Index padding_after(Index input, Index output, const Window& window) {
    return std::max<Index>(0, (output - 1) * window.stride + window.size - window.padding - input);
  }

  dnnl::convolution_forward::primitive_desc forward() const {
    return describer<dnnl::convolution_forward>(our_scratch())(dnnl::prop_kind::forward_training, direct, x, any_weight,
                                                               bias, y, strides, before, after);
  }

  static constexpr auto direct = dnnl::algorithm::convolution_direct;
  Layout x, y, weight, any_weight, bias;
  dnnl::memory::dims strides, before, after;
};

Index room_for(const Layout& layout) { return round_up(static_cast<Index>(layout.get_size()), 256); }

Call plan_reorder(const Layout& from, const Layout& to, Scratch& scratch, Index scratch_start) {
  Call call(dnnl::reorder::primitive_desc(onednn_engine(), from, onednn_engine(), to, our_scratch()), scratch,
            scratch_start);
  call.bind(DNNL_ARG_FROM, from);
  call.bind(DNNL_ARG_TO, to);
  return call;
}

// Runs `call` after putting the weights into the layout that it chose.
Kernel with_weights(Call call, const Layout& chosen, const DirectConv& conv, const float* weight, Scratch& scratch) {
  call.bind(DNNL_ARG_WEIGHTS, chosen);
  return [call, weight, &scratch, reorder = plan_reorder(conv.weight, chosen, scratch, room_for(chosen))] {
    reorder.point(DNNL_ARG_FROM, weight);
    reorder.point(DNNL_ARG_TO, scratch.as<float>());
    reorder();
    call.point(DNNL_ARG_WEIGHTS, scratch.as<float>());
    call();
  };
}

Kernel plan_input_gradient(const ConvBackward& op, const DirectConv& conv, Scratch& scratch) {
  const auto description = describer<dnnl::convolution_backward_data>(our_scratch(), conv.forward())(
      DirectConv::direct, conv.x, conv.any_weight, conv.y, conv.strides, conv.before, conv.after);
  Call call(description, scratch, room_for(description.weights_desc()));
  call.bind(DNNL_ARG_DIFF_SRC, conv.x, op.dx);
  call.bind(DNNL_ARG_DIFF_DST, conv.y, op.dy);
  return with_weights(call, description.weights_desc(), conv, op.forward.weight, scratch);
}

Kernel plan_weight_gradient(const ConvBackward& op, const DirectConv& conv, Scratch& scratch) {
  const auto description = describer<dnnl::convolution_backward_weights>(our_scratch(), conv.forward())(
      DirectConv::direct, conv.x, conv.any_weight, conv.bias, conv.y, conv.strides, conv.before, conv.after);
  const Layout chosen = description.diff_weights_desc();
  Call call(description, scratch, room_for(chosen));
  call.bind(DNNL_ARG_SRC, conv.x, op.forward.x);
  call.bind(DNNL_ARG_DIFF_DST, conv.y, op.dy);
  call.bind(DNNL_ARG_DIFF_WEIGHTS, chosen);
  if (op.dbias != nullptr) call.bind(DNNL_ARG_DIFF_BIAS, conv.bias, op.dbias);
  return [call, op, &scratch, reorder = plan_reorder(chosen, conv.weight, scratch, room_for(chosen))] {
    call.point(DNNL_ARG_DIFF_WEIGHTS, scratch.as<float>());
    call();
    reorder.point(DNNL_ARG_FROM, scratch.as<float>());
    reorder.point(DNNL_ARG_TO, op.dweight);
    reorder();
  };
}

}  // namespace

Vectors best_vectors() {
  static const Vectors best = [] {
    // oneDNN numbers each instruction set as a mask that holds those before it.
    const auto has = [](dnnl::cpu_isa isa) {
      return (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & static_cast<unsigned>(isa)) ==
             static_cast<unsigned>(isa);
    };
    if (has(dnnl::cpu_isa::avx512_core)) return Vectors::avx512;
    return has(dnnl::cpu_isa::avx2) ? Vectors::avx2 : Vectors::baseline;
  }();
  return best;
}

ProductKernel plan_product(const Product& product, Scratch& scratch) {
  const auto matrices = [](Index batch, Index rows, Index columns, bool transposed) {
    return batch == 1 ? Layout({rows, columns}, f32, transposed ? Tag::ba : Tag::ab)
                      : Layout({batch, rows, columns}, f32, transposed ? Tag::acb : Tag::abc);
  };
  const Layout a = matrices(product.batch, product.rows, product.depth, product.a_transposed);
  const Layout b = matrices(product.batch, product.depth, product.columns, product.b_transposed);
  const Layout c = matrices(product.batch, product.rows, product.columns, false);
  const Layout bias = product.bias != nullptr ? matrices(1, 1, product.columns, false) : Layout();
  dnnl::primitive_attr attributes = our_scratch();
  if (product.accumulate) {
    dnnl::post_ops afterwards;
    afterwards.append_sum();
    attributes.set_post_ops(afterwards);
  }
  Call call(describer<dnnl::matmul>(attributes)(a, b, bias, c), scratch, product.scratch_start);
  call.bind(DNNL_ARG_SRC, a);
  call.bind(DNNL_ARG_WEIGHTS, b);
  call.bind(DNNL_ARG_DST, c);
  if (product.bias != nullptr) call.bind(DNNL_ARG_BIAS, bias, product.bias);
  return [call](const float* left, const float* right, float* result) {
    call.point(DNNL_ARG_SRC, left);
    call.point(DNNL_ARG_WEIGHTS, right);
    call.point(DNNL_ARG_DST, result);
    call();
  };
}

Kernel plan_streaming(const Dense& op) {
  return [op] {
    for (Index row = 0; op.bias != nullptr && row < op.rows; ++row)
      std::copy_n(op.bias, op.outputs, floats(op.y) + row * op.outputs);
    dnnl::error::wrap_c_api(dnnl_sgemm('N', 'N', op.rows, op.outputs, op.inputs, 1, floats(op.x), op.inputs, op.weight,
                                       op.outputs, op.bias != nullptr ? 1 : 0, floats(op.y), op.outputs),
                            "oneDNN could not multiply");
  };
}

Kernel plan_direct(const Conv& op, Scratch& scratch) {
  const DirectConv conv(op);
  const auto description = conv.forward();
  Call call(description, scratch, room_for(description.weights_desc()));
  call.bind(DNNL_ARG_SRC, conv.x, op.x);
  call.bind(DNNL_ARG_DST, conv.y, op.y);
  if (op.bias != nullptr) call.bind(DNNL_ARG_BIAS, conv.bias, op.bias);
  return with_weights(call, description.weights_desc(), conv, op.weight, scratch);
}

Kernel plan_direct(const ConvBackward& op, Scratch& scratch) {
  const DirectConv conv(op.forward);
  Kernel weights = plan_weight_gradient(op, conv, scratch);
  if (op.dx == nullptr) return weights;
  return [weights, inputs = plan_input_gradient(op, conv, scratch)] {
    weights();
    inputs();
  };
}

}  // namespace sweep::engine::cpu
