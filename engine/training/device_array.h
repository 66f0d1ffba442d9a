#pragma once

#include <span>
#include <vector>

#include "engine/backend/backend.h"

namespace sweep::engine {

// Values in a back end's memory. An empty one has a null address.
template <typename T>
class DeviceArray {
 public:
  DeviceArray() = default;
  // Zeros.
  DeviceArray(Backend& backend, Index size)
      : backend_(&backend), size_(size), memory_(size > 0 ? backend.allocate(size * sizeof(T)) : nullptr) {}
  DeviceArray(Backend& backend, const std::vector<T>& values) : DeviceArray(backend, std::ssize(values)) {
    upload(values);
  }

  T* data() const { return static_cast<T*>(memory_.get()); }
  Index size() const { return size_; }

  void upload(std::span<const T> values, Index offset = 0) const {
    backend_->upload(data() + offset, values.data(), values.size_bytes());
  }
  void download(std::span<T> values, Index offset = 0) const {
    backend_->download(values.data(), data() + offset, values.size_bytes());
  }

 private:
  Backend* backend_ = nullptr;
  Index size_ = 0;
  Memory memory_;
};

}  // namespace sweep::engine
