#pragma once

#include <string>
#include <vector>

#include "engine/backend/operations.h"
#include "engine/model/tensor.h"
#include "support/json.h"

namespace sweep::engine {

enum class LayerKind { dense, conv, batch_norm, layer_norm, pool, dropout, flatten, activation, residual };

struct Layer {
  static constexpr Index none = -1;

  LayerKind kind = LayerKind::flatten;
  std::string type;     // as the user spells it
  std::string name;     // "3", "4.body.0": its place among the modules of the same nn.Sequential
  std::string pointer;  // its place in the `engine:` block
  Json settings;        // with every default filled in
  Shape input;
  Shape output;
  bool gives_image = false;
  Index parameter_count = 0;  // without those of the layers inside it

  Window vertical;  // conv and pool
  Window horizontal;
  PoolKind pool = PoolKind::max;
  Activation activation = Activation::identity;
  float rate = 0;  // dropout's rate, or batch norm's momentum
  float epsilon = 0;
  std::vector<Layer> body;  // residual: body(x) + shortcut(x)
  std::vector<Layer> shortcut;

  // Offsets into the stores.
  Index weight = none;
  Index bias = none;
  Index running_mean = none;
  Index running_variance = none;

  // {features} or {height, width, channels}.
  std::vector<Index> output_dimensions() const;
};

// A model's layers, with every `repeat` unrolled and every shape known. It holds none of the model's values.
struct Architecture {
  Shape input;
  Index outputs = 0;
  std::vector<Layer> layers;
  std::vector<Tensor> tensors;
  // The stores' lengths, with the zeros that align their tensors.
  Index parameter_length = 0;
  Index statistics_length = 0;

  Index length(Store store) const { return store == Store::parameters ? parameter_length : statistics_length; }
  Index value_count(Store store) const;
  // A `model:` list that gives this architecture again.
  Json to_json() const;
};

// `input` is {features} or {height, width, channels}. Throws ConfigError, which names the layer that does not fit.
Architecture parse_architecture(const Json& model, const std::vector<Index>& input, Index outputs);

// "28x28x1", "784".
std::string format_dimensions(const std::vector<Index>& dimensions);

}  // namespace sweep::engine
