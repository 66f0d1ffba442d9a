#pragma once

#include <cstdint>
#include <memory>

#include "scheduler/search/search.h"

namespace sweep {

// A Sobol sequence with Owen's scrambling: its first 2^k points have one in each 2^-k slice of every coordinate.
class SobolSequence {
 public:
  SobolSequence(std::size_t dimension_count, std::uint64_t seed);
  ~SobolSequence();

  // From 0. The point is not snapped.
  Point at(std::uint64_t index);

 private:
  struct Engine;
  std::unique_ptr<Engine> engine_;
  std::size_t dimension_count_;
  std::uint64_t seed_;
};

// Like random search, but spread evenly, and with no point twice.
std::unique_ptr<Search> make_sobol_search(const Spec& spec);

}  // namespace sweep
