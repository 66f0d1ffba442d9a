#pragma once

#include <span>
#include <vector>

#include "scheduler/search/gp/cholesky.h"
#include "scheduler/search/gp/kernel.h"

namespace sweep::gp {

// Observations of a function whose prior mean is 0.
struct Data {
  std::vector<Input> inputs;
  std::vector<double> values;
  std::size_t exact_count = 0;  // so many of the last values are free of noise

  void add(Input input, double value);
};

struct Belief {
  double mean = 0;
  double variance = 0;  // of the function, without noise
};

// A Gaussian process, given its data.
class Process {
 public:
  Process(Kernel kernel, Data data);

  std::vector<Belief> predict(std::span<const Input> inputs) const;

  const Kernel& kernel() const { return kernel_; }
  const Data& data() const { return data_; }

 private:
  Kernel kernel_;
  Data data_;
  Cholesky factor_;
  std::vector<double> weights_;
};

// The log probability of values at fixed inputs, up to a constant.
class Likelihood {
 public:
  // The inputs must outlive it.
  explicit Likelihood(std::span<const Input> inputs);

  struct Gradient {
    double log_probability = 0;
    Kernel by_kernel;  // by the logarithm of each relevance and effect, of the signal and of the noise
    std::vector<double> by_value;
  };
  Gradient at(const Kernel& kernel, const std::vector<double>& values);

 private:
  std::span<const Input> inputs_;
  std::vector<Panel> columns_;
  Symmetric matrix_;
  Symmetric materns_;
  Symmetric slopes_;
  Cholesky factor_;
};

}  // namespace sweep::gp
