#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "engine/backend/operations.h"

namespace sweep::engine {

// The device has no room for an allocation, or for the scratch space of a program.
class OutOfMemory : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// How activations and their gradients are stored and multiplied. Parameters, their gradients and the optimizer's state
// are always float; a back end that multiplies in bf16 makes its own copies of the weights.
enum class Precision { fp32, bf16 };

constexpr std::size_t activation_bytes(Precision precision) { return precision == Precision::bf16 ? 2 : 4; }

// Device memory. The host does arithmetic on the pointer but never reads through it. It must not outlive its back end.
using Memory = std::unique_ptr<void, std::function<void(void*)>>;

// Operations planned for their shapes and addresses. It must not outlive its back end or the memory that it names.
class Program {
 public:
  virtual ~Program() = default;

  // Queues the operations, in order, behind all earlier work of the back end, and may return before they have run.
  // The same memory contents give the same results, bit for bit, in this process and in the next.
  virtual void run() = 0;
};

// One device, holding one replica of the model. Any thread may call it, but only one at a time.
class Backend {
 public:
  virtual ~Backend() = default;

  // For people: "CPU (AVX-512, 2 threads)".
  virtual std::string name() const = 0;
  virtual Precision precision() const = 0;

  // Filled with zeros and aligned to 256 bytes. Throws OutOfMemory.
  virtual Memory allocate(std::size_t bytes) = 0;
  // Read-only data on the device: a copy, or on the CPU the same bytes, which the caller keeps alive.
  virtual Memory make_resident(std::span<const std::byte> host) = 0;

  // These three wait for all queued work, and are complete when they return.
  virtual void upload(void* device, const void* host, std::size_t bytes) = 0;
  virtual void download(void* host, const void* device, std::size_t bytes) = 0;
  virtual void synchronize() = 0;

  // Chooses algorithms and reserves scratch space, without changing any memory that the operations name. The replicas
  // of a group compile at the same time, each on a thread of its own. Throws OutOfMemory.
  virtual std::unique_ptr<Program> compile(const std::vector<Operation>& operations) = 0;
};

struct BackendOptions {
  int replicas = 1;  // on CUDA, replica i runs on visible device i
  Precision precision = Precision::fp32;
};

// The replicas of one trial, in order of rank. AllReduce joins them.
using BackendGroup = std::vector<std::unique_ptr<Backend>>;

// What a loadable back end exports, as `extern "C" const BackendModule sweep_engine_backend`.
// The CUDA back end is lib/sweep-engine-cuda.so, beside the folder that holds the executable.
struct BackendModule {
  static constexpr int current_version = 1;  // raised whenever this file or operations.h changes
  static constexpr const char* symbol = "sweep_engine_backend";

  int version = current_version;
  // Throws std::runtime_error, in words for the user, when there is no driver or too few devices.
  BackendGroup (*create)(const BackendOptions& options) = nullptr;
};

}  // namespace sweep::engine
