#include <boost/random/uniform_int_distribution.hpp>

#include "engine/cpu/thin_conv.h"
#include "engine/cpu/winograd.h"
#include "tests/unit/engine/cases.h"

namespace sweep::engine {
namespace {

struct ConvValues {
  std::vector<float> x, weight, bias, y;
};

// By the definition: gives y, and in `gradients` those of the other three for gradients.y.
std::vector<float> convolve_plainly(const Conv& op, const ConvValues& values, ConvValues& gradients) {
  const auto& [size, stride, padding] = op.window;
  const Index channels = op.input.channels;
  const float* const x = values.x.data();
  float* const dx = gradients.x.data();
  std::vector<float> y(gradients.y.size());
  for (Index at = 0; at < std::ssize(y); ++at) {
    const Index filter = at % op.output.channels;
    const Index pixel = at % op.output.size() / op.output.channels;
    const float dy = gradients.y[at];
    double sum = values.bias[filter];
    gradients.bias[filter] += dy;
    for (Index tap = 0; tap < size * size; ++tap) {
      const Index row = pixel / op.output.width * stride + tap / size - padding;
      const Index column = pixel % op.output.width * stride + tap % size - padding;
      if (row < 0 || row >= op.input.height || column < 0 || column >= op.input.width) continue;
      const Index input = at / op.output.size() * op.input.size() + (row * op.input.width + column) * channels;
      const float* const weight = &values.weight[(filter * size * size + tap) * channels];
      float* const dweight = &gradients.weight[(filter * size * size + tap) * channels];
      for (Index c = 0; c < channels; ++c) {
        sum += x[input + c] * weight[c];
        dx[input + c] += dy * weight[c];
        dweight[c] += dy * x[input + c];
      }
    }
    y[at] = static_cast<float>(sum);
  }
  return y;
}

Conv random_convolution(Random& random) {
  const auto draw = [&](Index low, Index high) {
    return boost::random::uniform_int_distribution<Index>(low, high)(random);
  };
  const bool wide = draw(0, 1) == 1;
  const Index size = wide ? 3 + 2 * draw(0, 1) : draw(1, 7);
  const Window window{size, wide ? 1 : draw(1, 3), draw(0, size - 1)};
  const Shape input{draw(size, 17), draw(size, 17), wide ? draw(16, 36) : draw(1, 5)};
  const auto slide = [&](Index length) { return (length + 2 * window.padding - size) / window.stride + 1; };
  return {draw(1, 9), input, {slide(input.height), slide(input.width), draw(wide ? 16 : 1, 36)}, window};
}

using Convolution = OnEachDevice;
SWEEP_ON_EACH_DEVICE(Convolution);

TEST_P(Convolution, AgreesWithItsDefinition) {
  const BackendGroup group = backends();
  Backend& backend = *group[0];
  Random random(1);
  int by_winograd = 0;
  int thin = 0;
  for (int round = 0; round < 60; ++round) {
    SCOPED_TRACE(round);
    Conv op = random_convolution(random);
    by_winograd += cpu::suits_winograd(op) ? 1 : 0;
    thin += cpu::is_thin(op) && round % 2 == 1 ? 1 : 0;
    const Index weights = op.output.channels * op.window.size * op.window.size * op.input.channels;
    const ConvValues values{normal_values(op.rows * op.input.size(), 1), normal_values(weights, 2),
                            normal_values(op.output.channels, 3)};
    ConvValues gradients{std::vector<float>(values.x.size()), std::vector<float>(weights),
                         std::vector<float>(op.output.channels), normal_values(op.rows * op.output.size(), 4)};
    const std::vector<float> expected = convolve_plainly(op, values, gradients);

    // Results start as NaN, and are followed by some that must stay so.
    constexpr std::size_t guard = 64;
    const auto room = [&](const std::vector<float>& like) {
      return DeviceArray(backend, std::vector(like.size() + guard, NAN));
    };
    const DeviceArray x(backend, values.x), weight(backend, values.weight), bias(backend, values.bias),
        dy(backend, gradients.y);
    const DeviceArray y = room(expected), dx = room(values.x), dweight = room(values.weight), dbias = room(values.bias);
    op.x = x.data();
    op.weight = weight.data();
    op.bias = bias.data();
    op.y = y.data();
    // As a first layer, every other one wants no gradient of its input.
    float* const wanted = round % 2 == 0 ? dx.data() : nullptr;
    const auto program = backend.compile({op, ConvBackward{op, dy.data(), wanted, dweight.data(), dbias.data()}});
    program->run();

    const auto expect_values = [&](const DeviceArray<float>& array, const std::vector<float>& right, const char* name) {
      std::vector<float> actual(array.size());
      array.download(actual);
      EXPECT_LT(relative_error(actual, right), GetParam() == Device::cpu ? 3e-6 : 1e-4) << name;
      EXPECT_TRUE(std::all_of(actual.end() - guard, actual.end(), [](float value) { return std::isnan(value); }))
          << name;
    };
    expect_values(y, expected, "y");
    if (wanted != nullptr) expect_values(dx, gradients.x, "dx");
    expect_values(dweight, gradients.weight, "dweight");
    expect_values(dbias, gradients.bias, "dbias");
  }
  EXPECT_GT(by_winograd, 10);
  EXPECT_GT(thin, 2);
}

}  // namespace
}  // namespace sweep::engine
