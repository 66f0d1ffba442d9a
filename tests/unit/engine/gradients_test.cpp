#include <numeric>

#include "engine/backend/formulas.h"
#include "tests/unit/engine/cases.h"

namespace sweep::engine {
namespace {

// Finds the loss and the gradients of a case's first batch, at any parameters.
class Probe {
 public:
  Probe(const Case& test, BackendGroup backends)
      : plan(test.config, test.dataset.shape),
        backends_(std::move(backends)),
        replica_(*backends_[0], plan, test.dataset, 0, 1) {
    std::vector<std::int32_t> order(plan.data.training_rows);
    std::iota(order.rbegin(), order.rend(), 0);
    replica_.set_order(order);
    replica_.compile(5);
  }

  // As a new model has them, but with the norms' weights and biases scattered too, and some weights negative.
  std::vector<float> some_parameters() const {
    std::vector<float> parameters(plan.architecture.parameter_length);
    for (Tensor tensor : plan.architecture.tensors) {
      if (tensor.initial_radius == 0) tensor.initial_radius = 0.3F + tensor.initial_center * 1.3F;
      if (tensor.store == Store::parameters) tensor.initialize(3, &parameters[tensor.offset]);
    }
    return parameters;
  }

  double loss(const std::vector<float>& parameters) {
    replica_.array(Array::parameters).upload(parameters);
    replica_.set_state({});
    replica_.run(Phase::training, 0, plan.config.batch_size);
    return replica_.state().loss_sum / static_cast<double>(plan.config.batch_size);
  }

  std::vector<float> gradients(const std::vector<float>& parameters) {
    loss(parameters);
    return values_of(replica_, Array::gradients);
  }

  const Plan plan;

 private:
  BackendGroup backends_;
  Replica replica_;
};

using Gradients = OnEachDevice;
SWEEP_ON_EACH_DEVICE(Gradients);

TEST_P(Gradients, AgreeWithFiniteDifferences) {
  for_each_case([](const Case& test) {
    Probe probe(test, backends());
    const std::vector<float> start = probe.some_parameters();
    const std::vector<float> gradients = probe.gradients(start);
    for (const Tensor& tensor : probe.plan.architecture.tensors) {
      if (tensor.store != Store::parameters) continue;
      // Half along the gradient, so that the slope stands well above rounding, and half at random, to see what it
      // lacks.
      const std::span gradient(&gradients[tensor.offset], tensor.size());
      const double length = std::sqrt(std::inner_product(gradient.begin(), gradient.end(), gradient.begin(), 0.0));
      std::vector<float> direction = normal_values(tensor.size(), tensor.offset);
      for (Index i = 0; i < tensor.size(); ++i) {
        direction[i] = static_cast<float>(direction[i] / std::sqrt(tensor.size()) + gradient[i] / (length + 1e-4));
      }
      const auto loss_at = [&](float distance) {
        std::vector<float> moved = start;
        for (Index i = 0; i < tensor.size(); ++i) moved[tensor.offset + i] += distance * direction[i];
        return probe.loss(moved);
      };
      constexpr float step = 1e-3F;
      EXPECT_NEAR(std::inner_product(gradient.begin(), gradient.end(), direction.begin(), 0.0),
                  (loss_at(step) - loss_at(-step)) / (2 * step), 0.01 * length + 2e-4)
          << tensor.name;
    }
  });
}

TEST(CudaGradients, AgreeWithTheCpus) {
  if (named_gpus() == 0) GTEST_SKIP() << "CUDA_VISIBLE_DEVICES names no GPU";
  for_each_case([](const Case& test) {
    Probe cpu(test, cpu_backends(1));
    const std::vector<float> start = cpu.some_parameters();
    // With 8 bits, a window's maximum or a ReLU's sign often comes out otherwise, which moves a gradient a long way.
    for (const auto& [precision, tolerance] : {std::pair(Precision::fp32, 1e-4), std::pair(Precision::bf16, 0.25)}) {
      Probe gpu(test, cuda_backends({1, precision}));
      EXPECT_NEAR(gpu.loss(start), cpu.loss(start), tolerance / 10 * cpu.loss(start));
      EXPECT_LT(relative_error(gpu.gradients(start), cpu.gradients(start)), tolerance);
    }
  });
}

TEST(Formulas, AgreeWithTheStandardLibrary) {
  for (int i = -12'000; i <= 12'000; ++i) {
    const float x = static_cast<float>(i * std::abs(i)) * 1e-6F;
    const double wide = x;
    EXPECT_NEAR(exp_nonpositive(-std::abs(x)), std::exp(-std::abs(wide)), 4e-7 * std::exp(-std::abs(wide)) + 2e-38);
    EXPECT_NEAR(sigmoid(x), 1 / (1 + std::exp(-wide)), 2e-7);
    EXPECT_NEAR(hyperbolic_tangent(x), std::tanh(wide), 1e-6 * std::abs(std::tanh(wide)));
    EXPECT_NEAR(normal_distribution(x), std::erfc(-wide / std::sqrt(2)) / 2, 4e-7);
  }
}

TEST(Formulas, PassNanOn) {
  for (const Activation activation : {Activation::relu, Activation::gelu, Activation::tanh, Activation::sigmoid}) {
    EXPECT_TRUE(std::isnan(activate(activation, NAN)));
  }
}

TEST(Formulas, DropoutDropsItsShareIndependently) {
  constexpr int count = 100'000;
  const StepState first{.step = 7};
  const StepState second{.step = 8};
  const DropoutMask mask = dropout_mask({0.3F, 42, &first});
  const DropoutMask next_step = dropout_mask({0.3F, 42, &second});
  const DropoutMask later_share = dropout_mask({0.3F, 42, &first, 1000});
  double mean = 0;
  double with_neighbour = 0;
  double with_next_step = 0;
  for (std::uint32_t i = 0; i < count; ++i) {
    mean += dropout_factor(mask, i) / count;
    with_neighbour += dropout_factor(mask, i) * dropout_factor(mask, i + 1) / count;
    with_next_step += dropout_factor(mask, i) * dropout_factor(next_step, i) / count;
    ASSERT_EQ(dropout_factor(later_share, i), dropout_factor(mask, i + 1000));
  }
  EXPECT_NEAR(mean, 1, 0.01);
  EXPECT_NEAR(with_neighbour, 1, 0.015);
  EXPECT_NEAR(with_next_step, 1, 0.015);
}

}  // namespace
}  // namespace sweep::engine
