// Prints the most float operations a second that OMP_NUM_THREADS threads can do, by timing multiply-adds in registers.

#include <fmt/core.h>

#include <chrono>

#include "engine/cpu/loops.h"

namespace {

using sweep::engine::Index;
namespace cpu = sweep::engine::cpu;

constexpr int rounds = 2'000'000;
constexpr int chains = 12;  // enough to hide an operation's latency, and few enough to stay in registers

volatile float unknown = 0.5F;

template <int lanes>
double operations_per_second() {
  using Vector [[gnu::vector_size(lanes * sizeof(float))]] = float;
  const int threads = cpu::thread_count();
  const auto started = std::chrono::steady_clock::now();
  cpu::Partition(threads, rounds).run([](Index, Index, Index) {
    const Vector factor = Vector{} + unknown;
    Vector sums[chains];
    for (Vector& sum : sums) sum = Vector{} + unknown;
    for (int round = 0; round < rounds; ++round) {
      for (Vector& sum : sums) sum = sum * factor + factor;
    }
    Vector total{};
    for (const Vector& sum : sums) total += sum;
    [[maybe_unused]] volatile Vector kept = total;
  });
  const std::chrono::duration<double> seconds = std::chrono::steady_clock::now() - started;
  return 2.0 * lanes * chains * rounds * threads / seconds.count();
}

}  // namespace

int main() {
  const cpu::Vectors vectors = cpu::best_vectors();
  const auto measure = vectors == cpu::Vectors::avx512 ? operations_per_second<16>
                       : vectors == cpu::Vectors::avx2 ? operations_per_second<8>
                                                       : operations_per_second<4>;
  double best = 0;
  for (int i = 0; i < 40; ++i) best = std::max(best, measure());
  fmt::print("{:.0f}\n", best);
}
