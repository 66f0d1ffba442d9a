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
  std::vector<double> doubts;  // the variance of each value, on top of the kernel's noise

  void add(Input input, double value, double doubt = 0);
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

// The log probability of the data under a kernel, up to a constant.
class Likelihood {
 public:
  // The data must outlive it.
  explicit Likelihood(const Data& data);

  // `gradient` gets the derivative by the logarithm of each of the kernel's numbers but `offset`.
  double evaluate(const Kernel& kernel, Kernel& gradient);

 private:
  const Data& data_;
  std::vector<Panel> columns_;
  Symmetric matrix_;
  Symmetric materns_;
  Symmetric slopes_;
  Cholesky factor_;
};

}  // namespace sweep::gp
