#include "engine/training/predictor.h"

#include <algorithm>

#include "engine/training/checkpoint.h"
#include "support/error.h"

namespace sweep::engine {

std::vector<float> predict_outputs(const fs::path& checkpoint, const Dataset& inputs, Backend& backend) {
  const Description description = read_description(checkpoint);
  const Architecture architecture = parse_architecture(description.layers, description.input, description.outputs);
  if (inputs.shape.input_values() != architecture.input.size()) {
    throw UserError("the model takes rows of {}, not {}", format_dimensions(description.input),
                    format_dimensions(inputs.shape.input));
  }
  const Index rows = inputs.validation.count;
  if (rows == 0) return {};

  const DeviceArray<float> parameters(backend, architecture.parameter_length);
  const DeviceArray<float> statistics(backend, architecture.statistics_length);
  read_weights(checkpoint / weights_file, architecture, [&](Array array, Index offset, std::span<const float> values) {
    (array == Array::parameters ? parameters : statistics).upload(values, offset);
  });
  const ResidentInputs resident(backend, inputs, inputs.validation);
  const DeviceArray<StepState> state(backend, 1);
  StepContext context{.architecture = &architecture,
                      .precision = backend.precision(),
                      .state = state.data(),
                      .parameters = parameters.data(),
                      .statistics = statistics.data()};
  resident.attach(context);

  const auto arena_bytes = [&](Index batch_rows) {
    context.share = Share::of(batch_rows, 0, 1);
    Arena counter;
    prediction_step(context, counter, nullptr);
    return counter.used();
  };
  // Large models get small batches, so that any model that could be trained can be run.
  constexpr Index arena_budget = 64 << 20;
  const Index usual = std::min(rows, std::clamp<Index>(arena_budget / arena_bytes(1), 1, 256));
  const DeviceArray<std::byte> block(backend, arena_bytes(usual));
  const DeviceArray<float> outputs(backend, usual * architecture.outputs);

  std::vector<float> results(rows * architecture.outputs);
  std::unique_ptr<Program> program;
  for (Index row = 0; row < rows; row += usual) {
    const Index size = std::min(usual, rows - row);
    if (!program || size < usual) {
      context.share = Share::of(size, 0, 1);
      Arena arena(block.data());
      program = backend.compile(prediction_step(context, arena, outputs.data()));
    }
    program->run();
    outputs.download(std::span(results).subspan(row * architecture.outputs, size * architecture.outputs));
  }
  return results;
}

}  // namespace sweep::engine
