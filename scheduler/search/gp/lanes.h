#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

// Compiles a function once for each of these instruction sets, and picks one when the program starts. Eigen fixes its
// instruction set when it is compiled, which leaves a portable binary with SSE2.
#if defined(__x86_64__)
#define SWEEP_VECTORISED __attribute__((target_clones("avx512f", "avx2", "default")))
#else
#define SWEEP_VECTORISED
#endif

namespace sweep::gp {

// The model works on this many points at once, one to a lane, in loops that the compiler vectorises.
inline constexpr std::size_t kLanes = 32;
struct alignas(64) Lanes : std::array<double, kLanes> {};

// kLanes columns of a matrix, row by row.
using Panel = std::vector<Lanes>;

constexpr std::size_t panels_for(std::size_t columns) { return (columns + kLanes - 1) / kLanes; }

// The sum of rows[j] * weights[j * stride].
[[gnu::always_inline]] inline Lanes combine(std::span<const Lanes> rows, const double* weights,
                                            std::size_t stride = 1) {
  Lanes sum{};
  for (std::size_t j = 0; j < rows.size(); ++j) {
    const double weight = weights[j * stride];
#pragma GCC unroll 32
    for (std::size_t lane = 0; lane < kLanes; ++lane) sum[lane] += weight * rows[j][lane];
  }
  return sum;
}

// exp(-x) for x >= 0, to a relative 1e-12. Unlike std::exp, it vectorises.
[[gnu::always_inline]] inline double decay(double x) {
  constexpr double kRounder = 0x1.8p52;  // adding it leaves the nearest integer in the low bits
  x = x < 100 ? x : 100;
  const double rounded = kRounder - x * 1.4426950408889634;
  const double rest = (kRounder - rounded) * 0.6931471805599453 - x;
  double series = 1.0 / 3628800;
#pragma GCC unroll 10
  for (const double term :
       {1.0 / 362880, 1.0 / 40320, 1.0 / 5040, 1.0 / 720, 1.0 / 120, 1.0 / 24, 1.0 / 6, 0.5, 1.0, 1.0}) {
    series = series * rest + term;
  }
  return std::bit_cast<double>(std::bit_cast<std::uint64_t>(series) + (std::bit_cast<std::uint64_t>(rounded) << 52));
}

}  // namespace sweep::gp
