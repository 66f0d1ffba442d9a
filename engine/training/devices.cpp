#include "engine/training/devices.h"

#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <string_view>

#include "engine/cpu/cpu_backend.h"
#include "support/files.h"

namespace sweep::engine {

BackendGroup cuda_backends(const BackendOptions& options) {
  const fs::path path = fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "lib/sweep-engine-cuda.so";
  constexpr const char* advice = "to train on the CPU, set `resources: {gpus: 0}`";
  if (!fs::exists(path)) {
    throw std::runtime_error(fmt::format("this engine was built without nvcc, so it cannot use a GPU; {}", advice));
  }
  void* library = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr)
    throw std::runtime_error(fmt::format("cannot load the CUDA back end: {}; {}", ::dlerror(), advice));
  const auto* module = static_cast<const BackendModule*>(::dlsym(library, BackendModule::symbol));
  if (module == nullptr || module->version != BackendModule::current_version) {
    throw std::runtime_error(fmt::format("{} belongs to another version of the engine", path.string()));
  }
  return module->create(options);
}

BackendGroup open_backends(Precision precision) {
  const char* variable = std::getenv("CUDA_VISIBLE_DEVICES");
  const std::string_view devices = variable != nullptr ? variable : "";
  if (devices.empty() || devices.starts_with('-')) return cpu_backends(1);
  return cuda_backends({static_cast<int>(std::ranges::count(devices, ',')) + 1, precision});
}

}  // namespace sweep::engine
