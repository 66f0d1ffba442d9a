#include "engine/training/summary.h"

#include <fmt/format.h>

#include "support/text.h"

namespace sweep::engine {
namespace {

constexpr const char* layer_row = "{:<32} {:>14} {:>14}";

void list_layers(const std::vector<Layer>& layers, std::string& text) {
  for (const Layer& layer : layers) {
    std::string row =
        fmt::format(layer_row, layer.name + " " + layer.type, format_dimensions(layer.output_dimensions()),
                    layer.parameter_count > 0 ? with_commas(layer.parameter_count) : "");
    text += row.erase(row.find_last_not_of(' ') + 1) + "\n";
    list_layers(layer.body, text);
    list_layers(layer.shortcut, text);
  }
}

}  // namespace

std::string summarize(const Plan& plan) {
  std::string text = fmt::format(layer_row, "Layer", "Output", "Parameters") + "\n";
  text += fmt::format("{:<32} {:>14}\n", "input", format_dimensions(plan.data.input));
  list_layers(plan.architecture.layers, text);

  const Index parameters = plan.architecture.value_count(Store::parameters);
  const Index statistics = plan.architecture.value_count(Store::statistics);
  text += fmt::format("\nParameters: {}", with_commas(parameters));
  if (statistics > 0)
    text += fmt::format(" ({} values with batch-norm statistics)", with_commas(parameters + statistics));

  const auto bytes = [&](Array array) { return plan.length(array) * Index{sizeof(float)}; };
  const Index model = bytes(Array::parameters) + bytes(Array::statistics);
  const Index optimizer = bytes(Array::gradients) + bytes(Array::first_moment) + bytes(Array::second_moment);
  const Index activations = plan.arena_bytes(plan.config.precision, 0, 1);
  const Index target_bytes = Index{sizeof(float)} * (plan.config.loss == LossKind::mse ? plan.data.outputs : 1);
  const Index data = (plan.data.training_rows + plan.data.validation_rows) * (plan.data.input_bytes() + target_bytes);
  text += fmt::format(
      "\nMemory: {} (model {}, gradients and optimizer {}, activations {}, data {}), plus the libraries' own\n",
      format_bytes(model + optimizer + activations + data), format_bytes(model), format_bytes(optimizer),
      format_bytes(activations), format_bytes(data));
  text +=
      fmt::format("Rows: {} for training, in {} an epoch; {} for validation\n", with_commas(plan.data.training_rows),
                  count_of(plan.steps_per_epoch(), "step"), with_commas(plan.data.validation_rows));
  return text;
}

std::string with_commas(Index number) {
  return number < 1000 ? std::to_string(number) : fmt::format("{},{:03}", with_commas(number / 1000), number % 1000);
}

}  // namespace sweep::engine
