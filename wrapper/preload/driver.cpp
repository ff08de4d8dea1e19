#include "wrapper/preload/driver.hpp"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>

#include <fmt/core.h>

#include "wrapper/preload/next_dlsym.hpp"

namespace ffmafix::preload {
namespace {

constexpr int kMajorAttribute = 75;
constexpr int kMinorAttribute = 76;

constexpr int kTargetFromContextOption = 8;
constexpr int kTargetOption = 9;
constexpr std::uintptr_t kSpecificTarget = 0x10000;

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

/// The driver's linker needs a context, and a library may be loaded without one.
class BorrowedContext {
 public:
  explicit BorrowedContext(int device) : device_(device) {
    Handle context = nullptr;
    if (call_driver("cuCtxGetCurrent", &context) == Code::success && context != nullptr) return;
    retained_ = call_driver("cuDevicePrimaryCtxRetain", &context, device) == Code::success;
    pushed_ = retained_ && call_driver("cuCtxPushCurrent_v2", context) == Code::success;
  }
  BorrowedContext(const BorrowedContext&) = delete;
  BorrowedContext& operator=(const BorrowedContext&) = delete;
  ~BorrowedContext() {
    Handle context = nullptr;
    if (pushed_) call_driver("cuCtxPopCurrent_v2", &context);
    if (retained_) call_driver("cuDevicePrimaryCtxRelease_v2", device_);
  }

 private:
  int device_;
  bool retained_ = false, pushed_ = false;
};

Code link(Handle state, const LinkJob& job, Bytes& cubin) {
  for (const ByteView input : job.inputs) {
    const Code code = call_driver("cuLinkAddData_v2", state, job.type, input.data(), input.size(),
                                  "ffmafix", 0U, nullptr, nullptr);
    if (code != Code::success) return code;
  }
  const std::uint8_t* start = nullptr;
  std::size_t size = 0;
  const Code code = call_driver("cuLinkComplete", state, &start, &size);
  if (code == Code::success) cubin.assign(start, start + size);
  return code;
}

bool names_target(int option) {
  return option == kTargetOption || option == kTargetFromContextOption;
}

}  // namespace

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

LoadResult<Bytes> compile(const LinkJob& job, Device device, JitOptions options) {
  std::vector<int> names = {kTargetOption};
  std::vector<void*> values = {
      reinterpret_cast<void*>(device.sm + (job.specific ? kSpecificTarget : 0))};
  for (unsigned i = 0; i < options.count; ++i) {
    if (names_target(options.names[i])) continue;
    names.push_back(options.names[i]);
    values.push_back(options.values[i]);
  }

  const BorrowedContext context(device.ordinal);
  Handle state = nullptr;
  Bytes cubin;
  Code code =
      call_driver("cuLinkCreate_v2", unsigned(names.size()), names.data(), values.data(), &state);
  if (code == Code::success) {
    code = link(state, job, cubin);
    call_driver("cuLinkDestroy", state);
  }
  if (code == Code::success) return cubin;

  // The caller reads the length of its error log from its own values.
  for (unsigned i = 0, ours = 1; i < options.count; ++i) {
    if (!names_target(options.names[i])) options.values[i] = values[ours++];
  }
  const Error error{.cause = fmt::format("the driver cannot compile it for sm_{} (CUDA error {})",
                                         device.sm, static_cast<int>(code))};
  return tl::unexpected(LoadError(error, code));
}

}  // namespace ffmafix::preload
