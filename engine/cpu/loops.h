#pragma once

// Runs a loop on all threads, compiled for the best vector instructions that the processor has.

#include <algorithm>
#include <type_traits>

#include "engine/backend/operations.h"

// The turns of the next loop do not depend on each other, so it may be vectorised. GCC gives up on many loops that are
// marked `omp simd` instead, because that keeps their small structs in memory.
#ifdef __clang__
#define SWEEP_INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define SWEEP_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace sweep::engine::cpu {

enum class Vectors { baseline, avx2, avx512 };

// The widest that the processor has and ONEDNN_MAX_CPU_ISA allows.
Vectors best_vectors();

// The size of OpenMP's team, which oneDNN shares.
inline int thread_count() {
  static const int count = [] {
    int threads = 0;
#pragma omp parallel reduction(+ : threads)
    ++threads;
    return threads;
  }();
  return count;
}

#ifdef __x86_64__
// `flatten` inlines the whole body, so that all of it is compiled for the target and none of it leaks out to code that
// runs on other processors.
template <typename Body>
[[gnu::target("avx512f,avx512vl,avx512bw,avx512dq,avx2,fma"), gnu::flatten]] void with_avx512(const Body& body) {
  body();
}

template <typename Body>
[[gnu::target("avx2,fma"), gnu::flatten]] void with_avx2(const Body& body) {
  body();
}
#endif

template <Vectors vectors, typename Body>
void vectorized(const Body& body) {
#ifdef __x86_64__
  if constexpr (vectors == Vectors::avx512) return with_avx512(body);
  if constexpr (vectors == Vectors::avx2) return with_avx2(body);
#endif
  if constexpr (vectors == Vectors::baseline) body();
}

// Calls body(vectors), as a constant.
template <typename Body>
auto with_vectors(Vectors vectors, const Body& body) {
#ifdef __x86_64__
  if (vectors == Vectors::avx512) return body(std::integral_constant<Vectors, Vectors::avx512>());
  if (vectors == Vectors::avx2) return body(std::integral_constant<Vectors, Vectors::avx2>());
#endif
  return body(std::integral_constant<Vectors, Vectors::baseline>());
}

constexpr Index divide_up(Index count, Index size) { return (count + size - 1) / size; }
constexpr Index round_up(Index count, Index size) { return divide_up(count, size) * size; }

// Splits `count` items into one part for each thread, or into fewer if they are too little work to share.
class Partition {
 public:
  Partition(Index count, Index values_per_item)
      : count_(count),
        parts_(std::clamp<Index>(count * values_per_item / least_values, 1, std::min<Index>(count, thread_count()))) {}

  Index parts() const { return parts_; }

  // Calls body(part, begin, end) for each part.
  template <typename Body>
  void run(const Body& body) const {
    with_vectors(best_vectors(), [&](auto vectors) { run_with<vectors>(body); });
  }

  template <Vectors vectors, typename Body>
  void run_with(const Body& body) const {
    const auto run_part = [&](Index part) {
      vectorized<vectors>([&] { body(part, count_ * part / parts_, count_ * (part + 1) / parts_); });
    };
    if (parts_ == 1) return run_part(0);
#pragma omp parallel for schedule(static, 1)
    for (Index part = 0; part < parts_; ++part) run_part(part);
  }

 private:
  static constexpr Index least_values = 8192;  // waking a thread takes about as long as these

  Index count_;
  Index parts_;
};

}  // namespace sweep::engine::cpu
