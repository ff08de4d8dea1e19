#include "wrapper/preload/driver.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>

#include "wrapper/preload/symbols.hpp"

namespace ffmafix::preload {
namespace {

void* driver_library() {
  static std::atomic<void*> library = nullptr;
  // The reference is never given back, so the driver stays while we point into it.
  if (library == nullptr) library = ::dlopen(cuda::kDriverLibrary, RTLD_LAZY | RTLD_NOLOAD);
  return library;
}

Code add_device(int ordinal, std::vector<Device>& devices) {
  const auto sm = loaded_driver().try_architecture_of(ordinal);
  if (!sm) return sm.error();
  if (std::ranges::count(devices, *sm, &Device::sm) == 0) devices.push_back({ordinal, *sm});
  return Code::success;
}

}  // namespace

bool has_driver() { return driver_library() != nullptr; }

cuda::Driver loaded_driver() {
  void* library = driver_library();
  return library == nullptr ? cuda::Driver() : cuda::Driver(library, next_dlsym());
}

tl::expected<std::vector<Device>, Code> devices_in(Scope scope) {
  std::vector<Device> devices;
  int number = 0;
  const bool current = scope == Scope::current_context;
  Code code = call_driver(current ? "cuCtxGetDevice" : "cuDeviceGetCount", &number);
  if (code == Code::success && current) code = add_device(number, devices);
  for (int i = 0; code == Code::success && !current && i < number; ++i) {
    code = add_device(i, devices);
  }
  if (code != Code::success) return tl::unexpected(code);
  return devices;
}

}  // namespace ffmafix::preload
