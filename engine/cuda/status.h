#pragma once

#include <cublasLt.h>
#include <cuda_runtime_api.h>
#include <cudnn.h>
#include <nccl.h>

#include <memory>
#include <string_view>
#include <type_traits>

namespace sweep::engine::cuda {

// Unless `status` is success, these throw "cannot WHAT: WHY", as OutOfMemory if that is why.
void check(cudaError_t status, std::string_view what);
void check(cublasStatus_t status, std::string_view what);
void check(cudnnStatus_t status, std::string_view what);
void check(ncclResult_t status, std::string_view what);

template <auto destroy>
struct Destroy {
  void operator()(auto* handle) const { destroy(handle); }
};

// Owns one of the libraries' handles.
template <typename Handle, auto destroy>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Destroy<destroy>>;

// For a `create` function whose first argument receives the handle.
template <typename Owner, typename Create, typename... Args>
Owner create_owned(std::string_view what, Create create, Args... args) {
  typename Owner::pointer handle = nullptr;
  check(create(&handle, args...), what);
  return Owner(handle);
}

}  // namespace sweep::engine::cuda
