#include "wrapper/preload/driver.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>

#include "wrapper/preload/symbols.hpp"

namespace ffmafix::preload {
namespace {

constexpr int kMajorAttribute = 75;
constexpr int kMinorAttribute = 76;

void* driver_library() {
  static std::atomic<void*> library = nullptr;
  // The reference is never given back, so the driver stays while we point into it.
  if (library == nullptr) library = ::dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  return library;
}

Code add_device(int ordinal, std::vector<Device>& devices) {
  int major = 0, minor = 0;
  Code code = call_driver("cuDeviceGetAttribute", &major, kMajorAttribute, ordinal);
  if (code == Code::success) {
    code = call_driver("cuDeviceGetAttribute", &minor, kMinorAttribute, ordinal);
  }
  const unsigned sm = 10 * major + minor;
  if (std::ranges::count(devices, sm, &Device::sm) == 0) devices.push_back({ordinal, sm});
  return code;
}

}  // namespace

bool has_driver() { return driver_library() != nullptr; }

void* driver_function(const char* name) {
  void* library = driver_library();
  return library == nullptr ? nullptr : next_dlsym()(library, name);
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
