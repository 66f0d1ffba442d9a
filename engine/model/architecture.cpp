#include "engine/model/architecture.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "engine/data/config_error.h"
#include "engine/model/fields.h"
#include "support/text.h"

namespace sweep::engine {
namespace {

// Far beyond any model that fits a machine; they keep sizes from overflowing, and a mistyped `repeat` from hanging.
constexpr Index most_entries = 10'000;
constexpr int most_nesting = 32;
constexpr double most_sample_values = 2e9;
constexpr double most_model_values = 1e13;

Json layers_to_json(const std::vector<Layer>& layers) {
  Json list = Json::array();
  for (const Layer& layer : layers) list.push_back(Json::object({{layer.type, layer.settings}}));
  return list;
}

// Walks the user's list, keeping the shape that the layers so far give.
class LayerParser {
 public:
  LayerParser(Architecture& architecture, bool image)
      : architecture_(architecture), shape_(architecture.input), image_(image) {}

  void parse_model(const Field& model) {
    parse_list(model, "", architecture_.layers);
    if (architecture_.parameter_length == 0) throw ConfigError(model.pointer(), "the model has no layer that learns");
    const Layer& last = architecture_.layers.back();
    if (image_ || shape_.channels != architecture_.outputs || order_of(shape_.channels).pixels() > 1) {
      throw ConfigError(
          last.pointer, "the model ends with {}, which gives {}, but the data needs {}; end it with {}`dense: {}`",
          last.type, format_dimensions(last.output_dimensions()), count_of(architecture_.outputs, "output"),
          image_ ? "`flatten` and " : "", architecture_.outputs);
    }
  }

 private:
  using Reader = void (LayerParser::*)(const Field&, Layer&);

  static const std::map<std::string, Reader>& readers() {
    static const std::map<std::string, Reader> table = {
        {"dense", &LayerParser::dense},
        {"conv2d", &LayerParser::conv},
        {"batch_norm", &LayerParser::batch_norm},
        {"layer_norm", &LayerParser::layer_norm},
        {"max_pool", &LayerParser::pool<PoolKind::max>},
        {"avg_pool", &LayerParser::pool<PoolKind::average>},
        {"global_max_pool", &LayerParser::global_pool<PoolKind::max>},
        {"global_avg_pool", &LayerParser::global_pool<PoolKind::average>},
        {"dropout", &LayerParser::dropout},
        {"flatten", &LayerParser::flatten},
        {"identity", &LayerParser::activation<Activation::identity>},
        {"relu", &LayerParser::activation<Activation::relu>},
        {"gelu", &LayerParser::activation<Activation::gelu>},
        {"tanh", &LayerParser::activation<Activation::tanh>},
        {"sigmoid", &LayerParser::activation<Activation::sigmoid>},
        {"residual", &LayerParser::residual},
    };
    return table;
  }

  void parse_list(const Field& list, const std::string& prefix, std::vector<Layer>& layers) {
    if (++nesting_ > most_nesting) throw ConfigError(list.pointer(), "layers are nested over {} deep", most_nesting);
    count_entry(list);
    for (const Field& item : list.items()) {
      const Json& value = item.json();
      if (value.is_string()) {
        const Json no_settings;
        const auto type = value.get<std::string>();
        parse_entry(type, Field(no_settings, item.pointer(), type), item.pointer(), prefix, layers);
      } else if (value.is_object() && value.size() == 1) {
        parse_entry(value.begin().key(), item[value.begin().key()], item.pointer(), prefix, layers);
      } else if (!value
                      .empty()) {  // an empty one is what is left of `dropout: $rate` in a trial without that parameter
        throw ConfigError(item.pointer(),
                          "a layer is a name, or one name with its settings, as in `dense: {{units: 10}}`; not {}",
                          to_text(value));
      }
    }
    --nesting_;
  }

  void parse_entry(const std::string& type, const Field& field, const std::string& pointer, const std::string& prefix,
                   std::vector<Layer>& layers) {
    count_entry(field);
    if (type == "repeat") {
      field.allow_keys({"times", "layers"});
      const Index times = field["times"].integer(0);
      for (Index i = 0; i < times; ++i) parse_list(field["layers"], prefix, layers);
      return;
    }
    const auto reader = readers().find(type);
    if (reader == readers().end()) reject_type(type, pointer);

    Layer layer{.type = type, .name = prefix + std::to_string(layers.size()), .pointer = pointer};
    layer.settings = Json::object();
    layer.input = shape_;
    (this->*reader->second)(field, layer);
    layer.output = shape_;
    layer.gives_image = image_;
    if (static_cast<double>(shape_.pixels()) * static_cast<double>(shape_.channels) > most_sample_values) {
      throw ConfigError(pointer, "{} would give {} values a sample, which is too many", type, current_dimensions());
    }
    layers.push_back(std::move(layer));
  }

  void count_entry(const Field& field) {
    if (++entries_ > most_entries) throw ConfigError(field.pointer(), "the model has too many layers");
  }

  [[noreturn]] static void reject_type(const std::string& type, const std::string& pointer) {
    if (type == "softmax") throw ConfigError(pointer, "leave out softmax: cross_entropy and predict apply it");
    std::vector<std::string> types = {"repeat"};
    for (const auto& entry : readers()) types.push_back(entry.first);
    const std::string hint = did_you_mean(type, types);
    throw ConfigError(pointer, "there is no layer '{}'{}", type,
                      hint.empty() ? fmt::format("; the layers are {}", fmt::join(types, ", ")) : hint);
  }

  // ---- One function a layer

  void dense(const Field& field, Layer& layer) {
    const Index units = field.shorthand({"units", "bias"}).integer(1);
    const bool bias = field["bias"].flag(true);
    if (image_) {
      throw ConfigError(layer.pointer,
                        "dense needs a vector but gets a {} image; put `flatten` or a global pool before it",
                        current_dimensions());
    }
    layer.kind = LayerKind::dense;
    layer.settings = {{"units", units}, {"bias", bias}};

    const Index inputs = shape_.channels;
    const Shape from = order_of(inputs);
    // Inside a residual block the order has to last, for the sum at its end.
    if (open_residuals_ == 0) flattened_ = {};
    const Shape to = order_of(units);
    shape_ = {1, 1, units};
    add_weights(layer, {units, inputs},
                {{{to.channels, 1},
                  {to.pixels(), to.channels},
                  {from.channels, units},
                  {from.pixels(), from.channels * units}}},
                bias);
  }

  void conv(const Field& field, Layer& layer) {
    const Index filters = field.shorthand({"filters", "kernel", "stride", "padding", "bias"}).integer(1);
    const Index kernel = field["kernel"].integer(1, 3);
    const Index stride = field["stride"].integer(1, 1);
    const bool bias = field["bias"].flag(true);
    const Index channels = shape_.channels;
    layer.kind = LayerKind::conv;
    layer.settings = {{"filters", filters}, {"kernel", kernel}, {"stride", stride}, {"bias", bias}};

    const Field padding = field["padding"];
    const bool named = padding.json().is_string();
    if (named && padding.choice({"valid", "same"}) == 1) {
      layer.settings["padding"] = "same";
      slide(layer, {kernel, stride, (kernel - 1) / 2}, kernel / 2);
    } else {
      const Index width = named ? 0 : padding.integer(0, 0);
      if (width >= kernel) padding.reject(fmt::format("below the kernel's size, {}", kernel));
      layer.settings["padding"] = width;
      slide(layer, {kernel, stride, width}, width);
    }
    shape_.channels = filters;
    check_room(layer, {filters, channels, kernel, kernel});
    add_weights(
        layer, {filters, channels, kernel, kernel},
        {{{filters, kernel * kernel * channels}, {channels, 1}, {kernel, kernel * channels}, {kernel, channels}}},
        bias);
  }

  void batch_norm(const Field& field, Layer& layer) {
    field.allow_keys({"momentum", "eps"});
    const double momentum = field["momentum"].number(zero_to_one, 0.1);
    layer.kind = LayerKind::batch_norm;
    layer.rate = static_cast<float>(momentum);
    layer.settings["momentum"] = momentum;
    add_norm(field, layer);
    layer.running_mean = add_channel_tensor(layer, "running_mean", Store::statistics, 0, 0);
    layer.running_variance = add_channel_tensor(layer, "running_var", Store::statistics, 1, 0);
  }

  void layer_norm(const Field& field, Layer& layer) {
    field.allow_keys({"eps"});
    if (shape_.channels == 1) {
      throw ConfigError(layer.pointer, "layer_norm works across channels or features, and its input, {}, has only one",
                        current_dimensions());
    }
    layer.kind = LayerKind::layer_norm;
    add_norm(field, layer);
  }

  template <PoolKind kind>
  void pool(const Field& field, Layer& layer) {
    const Index size = field.shorthand({"size", "stride", "padding"}).integer(1, 2);
    const Window window{size, field["stride"].integer(1, size), field["padding"].integer(0, 0)};
    if (window.padding > size / 2) field["padding"].reject(fmt::format("at most half of the size, {}", size));
    layer.kind = LayerKind::pool;
    layer.pool = kind;
    layer.settings = {{"size", size}, {"stride", window.stride}, {"padding", window.padding}};
    slide(layer, window, window.padding);
  }

  template <PoolKind kind>
  void global_pool(const Field& field, Layer& layer) {
    field.allow_keys({});
    require_image(layer);
    layer.kind = LayerKind::pool;
    layer.pool = kind;
    layer.vertical = {shape_.height, shape_.height, 0};
    layer.horizontal = {shape_.width, shape_.width, 0};
    become_vector(layer, shape_.channels);
  }

  void dropout(const Field& field, Layer& layer) {
    const double rate = field.shorthand({"rate"}).number(below_one);
    layer.kind = LayerKind::dropout;
    layer.rate = static_cast<float>(rate);
    layer.settings["rate"] = rate;
  }

  void flatten(const Field& field, Layer& layer) {
    field.allow_keys({});
    layer.kind = LayerKind::flatten;
    if (!image_) return;
    if (shape_.channels > 1) flattened_ = shape_;
    become_vector(layer, shape_.size());
  }

  template <Activation function>
  void activation(const Field& field, Layer& layer) {
    field.allow_keys({});
    layer.kind = LayerKind::activation;
    layer.activation = function;
  }

  void residual(const Field& field, Layer& layer) {
    layer.kind = LayerKind::residual;
    ++open_residuals_;
    parse_list(field.shorthand({"layers", "shortcut"}), layer.name + ".body.", layer.body);
    const Shape sum = std::exchange(shape_, layer.input);
    const std::string body_gives = format_dimensions(dimensions_of(sum));
    const std::string prefix = layer.name + ".shortcut.";
    if (field["shortcut"].given()) {
      parse_list(field["shortcut"], prefix, layer.shortcut);
    } else if (sum != shape_) {
      const Json projection = projection_to(sum);
      parse_entry(image_ ? "conv2d" : "dense", Field(projection, layer.pointer, "shortcut"), layer.pointer, prefix,
                  layer.shortcut);
    }
    if (sum != shape_) {
      throw ConfigError(layer.pointer, "residual cannot add its layers' {} to its shortcut's {}{}", body_gives,
                        current_dimensions(), image_ ? "; give its convolutions `padding: same`" : "");
    }
    --open_residuals_;
    layer.settings = {{"layers", layers_to_json(layer.body)}, {"shortcut", layers_to_json(layer.shortcut)}};
  }

  // ---- Shapes

  // The settings of a dense layer or a 1x1 convolution that gives `sum`, if one can.
  Json projection_to(const Shape& sum) const {
    if (!image_) return sum.channels;
    const auto least_stride = [](Index from, Index to) { return (from + to - 1) / to; };
    const Index stride = std::max(least_stride(shape_.height, sum.height), least_stride(shape_.width, sum.width));
    const bool fits =
        least_stride(shape_.height, stride) == sum.height && least_stride(shape_.width, stride) == sum.width;
    return {{"filters", sum.channels}, {"kernel", 1}, {"stride", fits ? stride : 1}};
  }

  void slide(Layer& layer, const Window& window, Index padding_after) {
    require_image(layer);
    const Index padding = window.padding + padding_after;
    if (std::min(shape_.height, shape_.width) + padding < window.size) {
      throw ConfigError(layer.pointer, "the {0}x{0} window of {1} does not fit its input, which is {2}", window.size,
                        layer.type, current_dimensions());
    }
    layer.vertical = layer.horizontal = window;
    shape_.height = (shape_.height + padding - window.size) / window.stride + 1;
    shape_.width = (shape_.width + padding - window.size) / window.stride + 1;
  }

  void require_image(const Layer& layer) const {
    if (!image_) {
      throw ConfigError(layer.pointer, "{} needs an image but gets a vector of {}", layer.type,
                        count_of(shape_.channels, "value"));
    }
  }

  void become_vector(const Layer& layer, Index size) {
    if (open_residuals_ > 0) throw ConfigError(layer.pointer, "{} cannot be inside a residual block", layer.type);
    shape_ = {1, 1, size};
    image_ = false;
  }

  std::vector<Index> dimensions_of(const Shape& shape) const {
    return Layer{.output = shape, .gives_image = image_}.output_dimensions();
  }
  std::string current_dimensions() const { return format_dimensions(dimensions_of(shape_)); }

  // `flatten` moves nothing, so its vector stays channels-last on the device, where PyTorch's is channels-first. The
  // tensors that meet it are reordered in files instead. This gives the image whose order a vector has.
  Shape order_of(Index size) const { return size == flattened_.size() ? flattened_ : Shape{1, 1, size}; }

  // ---- Tensors

  void check_room(const Layer& layer, const std::vector<Index>& shape) const {
    double size = 1;
    for (const Index extent : shape) size *= static_cast<double>(extent);
    if (size + static_cast<double>(architecture_.parameter_length) > most_model_values) {
      throw ConfigError(layer.pointer, "{} would have {:.3g} weights, which is too many", layer.type, size);
    }
  }

  // Uniform within 1 / sqrt(inputs of a unit), as in PyTorch.
  void add_weights(Layer& layer, const std::vector<Index>& shape, const std::array<Tensor::Axis, 4>& axes, bool bias) {
    check_room(layer, shape);
    Tensor weight{.name = "weight", .shape = shape, .axes = axes};
    const Index fan_in = weight.size() / shape.front();
    const float radius = weight.initial_radius = 1 / std::sqrt(static_cast<float>(fan_in));
    layer.weight = add_tensor(layer, std::move(weight));
    if (bias) layer.bias = add_channel_tensor(layer, "bias", Store::parameters, 0, radius);
  }

  void add_norm(const Field& field, Layer& layer) {
    const double epsilon = field["eps"].number(positive, 1e-5);
    layer.epsilon = static_cast<float>(epsilon);
    layer.settings["eps"] = epsilon;
    layer.weight = add_channel_tensor(layer, "weight", Store::parameters, 1, 0);
    layer.bias = add_channel_tensor(layer, "bias", Store::parameters, 0, 0);
  }

  Index add_channel_tensor(Layer& layer, const std::string& name, Store store, float center, float radius) {
    const Shape order = order_of(shape_.channels);
    return add_tensor(layer, {name,
                              {shape_.channels},
                              {{{}, {}, {order.channels, 1}, {order.pixels(), order.channels}}},
                              center,
                              radius,
                              store});
  }

  Index add_tensor(Layer& layer, Tensor tensor) {
    constexpr Index alignment = 64;
    const bool learned = tensor.store == Store::parameters;
    Index& length = learned ? architecture_.parameter_length : architecture_.statistics_length;
    tensor.name = layer.name + "." + tensor.name;
    tensor.offset = length;
    length += (tensor.size() + alignment - 1) / alignment * alignment;
    if (learned) layer.parameter_count += tensor.size();
    return architecture_.tensors.emplace_back(std::move(tensor)).offset;
  }

  Architecture& architecture_;
  Shape shape_;
  bool image_;
  Shape flattened_;
  int open_residuals_ = 0;
  int nesting_ = 0;
  Index entries_ = 0;
};

}  // namespace

std::vector<Index> Layer::output_dimensions() const {
  if (gives_image) return {output.height, output.width, output.channels};
  return {output.channels};
}

Index Architecture::value_count(Store store) const {
  Index count = 0;
  for (const Tensor& tensor : tensors) count += tensor.store == store ? tensor.size() : 0;
  return count;
}

Json Architecture::to_json() const { return layers_to_json(layers); }

Architecture parse_architecture(const Json& model, const std::vector<Index>& input, Index outputs) {
  const bool image = input.size() == 3;
  Architecture architecture{.input = image ? Shape{input[0], input[1], input[2]} : Shape{1, 1, input.at(0)},
                            .outputs = outputs};
  LayerParser(architecture, image).parse_model(Field(model, "/model", "model"));
  return architecture;
}

std::string format_dimensions(const std::vector<Index>& dimensions) {
  return fmt::format("{}", fmt::join(dimensions, "x"));
}

}  // namespace sweep::engine
