#pragma once

#include <algorithm>

#include "engine/cpu/kernels.h"
#include "engine/cpu/loops.h"

namespace sweep::engine::cpu {

// A loop over a few channels fills no vector. So channels-last values are walked in runs of several whole pixels, and
// whatever belongs to a channel is repeated to the length of a run.
inline Index run_length(Index channels) {
  constexpr Index least = 128;
  return round_up(least, channels);
}

// Calls body(start, count) for each run of the values from `begin` to `end`.
template <typename Body>
void for_runs(Index begin, Index end, Index length, const Body& body) {
  for (Index start = begin; start < end; start += length) body(start, std::min(length, end - start));
}

// Two sums for each channel of `pixels` pixels, in double precision and on all threads.
class ChannelSums {
 public:
  // It uses the scratch memory from `scratch_start` bytes on.
  ChannelSums(Index pixels, Index channels, Scratch& scratch, Index scratch_start = 0)
      : channels_(channels),
        length_(run_length(channels)),
        partition_(pixels, channels),
        scratch_(scratch),
        scratch_start_(scratch_start) {
    scratch.reserve(scratch_start + partition_.parts() * 2 * length_ * Index{sizeof(double)});
  }

  // add(part, start, count, first, second) adds the terms of one run to two arrays; then take(channel, first, second)
  // gets the totals.
  template <typename AddRun, typename Take>
  void run(const AddRun& add, const Take& take) const {
    double* const partial = scratch_.as<double>() + scratch_start_ / Index{sizeof(double)};
    partition_.run([&](Index part, Index begin, Index end) {
      double* const first = partial + part * 2 * length_;
      std::fill_n(first, 2 * length_, 0.0);
      for_runs(begin * channels_, end * channels_, length_,
               [&](Index start, Index count) { add(part, start, count, first, first + length_); });
    });
    for (Index channel = 0; channel < channels_; ++channel) {
      double first = 0;
      double second = 0;
      for (Index part = 0; part < partition_.parts(); ++part) {
        for (Index i = channel; i < length_; i += channels_) {
          first += partial[part * 2 * length_ + i];
          second += partial[(part * 2 + 1) * length_ + i];
        }
      }
      take(channel, first, second);
    }
  }

 private:
  Index channels_;
  Index length_;
  Partition partition_;
  Scratch& scratch_;
  Index scratch_start_;
};

}  // namespace sweep::engine::cpu
