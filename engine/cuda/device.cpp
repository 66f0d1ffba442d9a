#include "engine/cuda/device.h"

#include <fmt/core.h>

#include <algorithm>

namespace sweep::engine::cuda {

Device::Device(int ordinal, Precision precision, Communicator communicator)
    : ordinal_(ordinal), precision_(precision), communicator_(std::move(communicator)) {
  select();
  for (auto& stream : streams_) {
    stream = create_owned<Owned<cudaStream_t, cudaStreamDestroy>>("create a stream", cudaStreamCreateWithFlags,
                                                                  cudaStreamNonBlocking);
  }
  for (Event* event : {&handover_, &queued_}) {
    *event = create_owned<Event>("create an event", cudaEventCreateWithFlags, cudaEventDisableTiming);
  }
  cublas_ = create_owned<decltype(cublas_)>("start cuBLASLt", cublasLtCreate);

  int generation = 0;
  check(cudaDeviceGetAttribute(&generation, cudaDevAttrComputeCapabilityMajor, ordinal), "query the GPU");
  if (precision == Precision::bf16 && generation < 8) {
    throw std::runtime_error(fmt::format("bf16 needs an Ampere GPU or a newer one, which {} is not", name()));
  }
}

// The handles are released on their own GPU.
Device::~Device() { cudaSetDevice(ordinal_); }

void Device::select() const { check(cudaSetDevice(ordinal_), "use the GPU"); }

std::string Device::name() const {
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, ordinal_), "query the GPU");
  return properties.name;
}

cudnnHandle_t Device::cudnn() {
  if (!cudnn_) {
    cudnn_ = create_owned<decltype(cudnn_)>("start cuDNN", cudnnCreate);
    check(cudnnSetStream(cudnn_.get(), stream()), "start cuDNN");
  }
  return cudnn_.get();
}

void Device::order(Lane leader, Lane follower) const {
  // A wait refers to the event's latest recording at the time of the call, so one event serves for all.
  check(cudaEventRecord(handover_.get(), stream(leader)), "order two streams");
  check(cudaStreamWaitEvent(stream(follower), handover_.get(), 0), "order two streams");
}

void Device::limit_queue() {
  constexpr unsigned runs_between_waits = 8;
  if (runs_++ % runs_between_waits != 0) return;
  check(cudaEventSynchronize(queued_.get()), "run a step on the GPU");
  check(cudaEventRecord(queued_.get(), stream()), "run a step on the GPU");
}

Memory Device::allocate(std::size_t bytes) const {
  bytes = std::max<std::size_t>(bytes, 1);
  void* start = nullptr;
  const cudaError_t status = cudaMalloc(&start, bytes);
  if (status == cudaErrorMemoryAllocation) {
    cudaGetLastError();
    std::size_t free = 0;
    std::size_t total = 0;
    cudaMemGetInfo(&free, &total);
    throw OutOfMemory(fmt::format("the GPU is out of memory: {} MB more is needed, and {} has {} MB free of {} MB",
                                  bytes / 1'000'000, name(), free / 1'000'000, total / 1'000'000));
  }
  check(status, "allocate GPU memory");
  Memory memory(start, [ordinal = ordinal_](void* address) {
    cudaSetDevice(ordinal);
    cudaFree(address);  // waits for the work that may use it
  });
  check(cudaMemsetAsync(start, 0, bytes, stream()), "clear GPU memory");
  return memory;
}

std::shared_ptr<void> Device::share(SharedBlock& block, std::size_t bytes) const {
  std::shared_ptr<void> memory = block.memory.lock();
  if (!memory || block.bytes < bytes) {
    memory = allocate(bytes);
    block = {memory, bytes};
  }
  return memory;
}

std::shared_ptr<void> Device::workspace(Lane lane, std::size_t bytes) {
  // One block then serves all the small requests.
  return share(workspaces_.at(static_cast<int>(lane)), std::max<std::size_t>(bytes, 4 << 20));
}

std::shared_ptr<void> Device::temporary(std::size_t bytes) { return share(temporary_, bytes); }

std::shared_ptr<void> Device::copy_of(const float* parameters, std::size_t bytes) {
  return share(copies_[parameters], bytes);
}

}  // namespace sweep::engine::cuda
