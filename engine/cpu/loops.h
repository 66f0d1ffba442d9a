#pragma once

// Runs a loop on all threads, compiled for the best vector instructions that the processor has.

#include <omp.h>

#include <algorithm>

#include "engine/backend/operations.h"

namespace sweep::engine::cpu {

enum class Vectors { baseline, avx2, avx512 };

// The widest that the processor has and ONEDNN_MAX_CPU_ISA allows.
Vectors best_vectors();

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

template <typename Body>
void vectorized(const Body& body) {
#ifdef __x86_64__
  if (best_vectors() == Vectors::avx512) return with_avx512(body);
  if (best_vectors() == Vectors::avx2) return with_avx2(body);
#endif
  body();
}

// Splits `count` items into one part for each thread, or into fewer if they are too little work to share.
class Partition {
 public:
  Partition(Index count, Index values_per_item)
      : count_(count),
        parts_(std::clamp<Index>(count * values_per_item / least_values, 1,
                                 std::min<Index>(count, omp_get_max_threads()))) {}

  Index parts() const { return parts_; }

  // Calls body(part, begin, end) for each part.
  template <typename Body>
  void run(const Body& body) const {
    const auto run_part = [&](Index part) {
      vectorized([&] { body(part, count_ * part / parts_, count_ * (part + 1) / parts_); });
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
