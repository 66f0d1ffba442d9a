#pragma once

#include <cstdint>
#include <random>

namespace sweep {

// The standard fixes this engine's output but not its distributions': draw with Boost.Random's.
using Random = std::mt19937_64;

// An independent seed for each `stream` (a trial's id, say), by the SplitMix64 finaliser.
constexpr std::uint64_t derive_seed(std::uint64_t seed, std::uint64_t stream) {
  const auto mix = [](std::uint64_t x) {
    x += 0x9e3779b97f4a7c15;
    x = (x ^ (x >> 30)) * 0xbf58476d1ce4e5b9;
    x = (x ^ (x >> 27)) * 0x94d049bb133111eb;
    return x ^ (x >> 31);
  };
  return mix(mix(seed) ^ stream);
}

}  // namespace sweep
