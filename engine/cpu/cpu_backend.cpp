#include "engine/cpu/cpu_backend.h"

#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <barrier>
#include <cstring>

#ifdef __x86_64__
#include <pmmintrin.h>
#endif

#include "engine/cpu/kernels.h"
#include "engine/cpu/loops.h"
#include "support/text.h"

namespace sweep::engine {
namespace cpu {
namespace {

// Where the replicas of a group meet.
class Exchange {
 public:
  explicit Exchange(int replicas) : arrays_(replicas), barrier_(replicas) {}

  // Each replica adds up one stretch of the arrays, in order of rank, and writes it to all of them.
  template <typename Number>
  void all_reduce(int rank, void* data, Index count) {
    arrays_[rank] = data;
    barrier_.arrive_and_wait();
    const Index replicas = std::ssize(arrays_);
    for (Index i = count * rank / replicas; i < count * (rank + 1) / replicas; ++i) {
      Number sum = 0;
      for (void* array : arrays_) sum += static_cast<Number*>(array)[i];
      for (void* array : arrays_) static_cast<Number*>(array)[i] = sum;
    }
    barrier_.arrive_and_wait();
  }

 private:
  std::vector<void*> arrays_;
  std::barrier<> barrier_;
};

// Adam's moments of a unit that has died decay through the subnormal numbers, which can be a hundred times slower.
void flush_subnormals_on_all_threads() {
#ifdef __x86_64__
  if (_MM_GET_FLUSH_ZERO_MODE() == _MM_FLUSH_ZERO_ON) return;
#pragma omp parallel
  _mm_setcsr(_mm_getcsr() | _MM_FLUSH_ZERO_ON | _MM_DENORMALS_ZERO_ON);
#endif
}

class CpuProgram final : public Program {
 public:
  explicit CpuProgram(std::vector<Kernel> kernels) : kernels_(std::move(kernels)) {}

  void run() override {
    flush_subnormals_on_all_threads();
    for (const Kernel& kernel : kernels_) kernel();
  }

 private:
  std::vector<Kernel> kernels_;
};

class CpuBackend final : public Backend {
 public:
  CpuBackend(std::shared_ptr<Exchange> exchange, int rank) : exchange_(std::move(exchange)), rank_(rank) {}

  std::string name() const override {
    constexpr std::array vector_names = {"", "AVX2, ", "AVX-512, "};
    return fmt::format("CPU ({}{})", vector_names[static_cast<std::size_t>(best_vectors())],
                       count_of(thread_count(), "thread"));
  }
  Precision precision() const override { return Precision::fp32; }

  Memory allocate(std::size_t bytes) override {
    // Arrays that are walked together would otherwise start at the same place in a page, and compete for cache sets.
    const std::size_t shift = allocations_++ % 8 * 512;
    // Linux promises more memory than it has, and later kills the process without a word.
    struct sysinfo machine{};
    ::sysinfo(&machine);
    const std::size_t capacity = (machine.totalram + machine.totalswap) * machine.mem_unit;
    void* start = allocated_ + bytes > capacity
                      ? MAP_FAILED
                      : ::mmap(nullptr, shift + bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) {
      throw OutOfMemory(fmt::format(
          "out of memory: cannot allocate {} beside {} on a machine with {}", format_bytes(static_cast<Index>(bytes)),
          format_bytes(static_cast<Index>(allocated_)), format_bytes(static_cast<Index>(capacity))));
    }
    ::madvise(start, shift + bytes, MADV_HUGEPAGE);
    allocated_ += bytes;
    return {static_cast<std::byte*>(start) + shift, [=, this](void*) {
              ::munmap(start, shift + bytes);
              allocated_ -= bytes;
            }};
  }

  Memory make_resident(std::span<const std::byte> host) override {
    return {const_cast<std::byte*>(host.data()), [](void*) {}};
  }

  void upload(void* device, const void* host, std::size_t bytes) override { std::memcpy(device, host, bytes); }
  void download(void* host, const void* device, std::size_t bytes) override { std::memcpy(host, device, bytes); }
  void synchronize() override {}

  std::unique_ptr<Program> compile(const std::vector<Operation>& operations) override {
    std::vector<Kernel> kernels;
    kernels.reserve(operations.size());
    for (const Operation& operation : operations) {
      kernels.push_back(std::visit([&](const auto& op) { return kernel_for(op); }, operation));
    }
    return std::make_unique<CpuProgram>(std::move(kernels));
  }

 private:
  template <typename Op>
  Kernel kernel_for(const Op& op) {
    return plan(op, scratch_);
  }

  Kernel kernel_for(const AllReduce& op) {
    if (op.type == NumberType::float64) return [op, this] { exchange_->all_reduce<double>(rank_, op.data, op.count); };
    return [op, this] { exchange_->all_reduce<float>(rank_, op.data, op.count); };
  }

  std::shared_ptr<Exchange> exchange_;
  int rank_;
  std::size_t allocated_ = 0;
  std::size_t allocations_ = 0;
  Scratch scratch_{*this};
};

}  // namespace
}  // namespace cpu

BackendGroup cpu_backends(int replicas) {
  const auto exchange = std::make_shared<cpu::Exchange>(replicas);
  BackendGroup group;
  for (int rank = 0; rank < replicas; ++rank) group.push_back(std::make_unique<cpu::CpuBackend>(exchange, rank));
  return group;
}

}  // namespace sweep::engine
