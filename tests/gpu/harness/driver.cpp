#include "tests/gpu/harness/driver.hpp"

#include <dlfcn.h>

#include <array>

#include <fmt/core.h>

namespace ffmafix::test::gpu {
namespace {

constexpr int kComputeMajor = 75, kComputeMinor = 76;  // CUdevice_attribute
constexpr int kMaxThreadsPerBlock = 0;                 // CUfunction_attribute
constexpr int kDevice = 0;
constexpr void* kDefaultStream = nullptr;

/// The arguments' types are the function's signature.
template <class... Arguments>
int try_call(const char* name, Arguments... arguments) {
  static void* const library = ::dlopen("libcuda.so.1", RTLD_NOW);
  if (library == nullptr) throw Fault("there is no NVIDIA driver (libcuda.so.1)");
  void* const function = ::dlsym(library, name);
  if (function == nullptr) throw Fault(fmt::format("the driver lacks {}", name));
  return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
}

template <class... Arguments>
void call(const char* name, Arguments... arguments) {
  const int code = try_call(name, arguments...);
  if (code == 0) return;
  const char* text = nullptr;
  try_call("cuGetErrorName", code, &text);
  throw Fault(fmt::format("{}: {}", name, text != nullptr ? text : std::to_string(code)));
}

void enter_context() {
  static void* const context = [] {
    void* primary = nullptr;
    call("cuInit", 0U);
    call("cuDevicePrimaryCtxRetain", &primary, kDevice);
    return primary;
  }();
  call("cuCtxSetCurrent", context);
}

/// What a driver function creates in its first argument.
template <class... Arguments>
void* create(const char* name, Arguments... arguments) {
  enter_context();
  void* handle = nullptr;
  call(name, &handle, arguments...);
  return handle;
}

int device_attribute(int attribute) {
  int value = 0;
  call("cuInit", 0U);
  call("cuDeviceGetAttribute", &value, attribute, kDevice);
  return value;
}

}  // namespace

std::string device_target() {
  return fmt::format("sm_{}{}", device_attribute(kComputeMajor), device_attribute(kComputeMinor));
}

std::string device_name() {
  std::array<char, 256> name{};
  call("cuInit", 0U);
  call("cuDeviceGetName", name.data(), int{name.size()}, kDevice);
  return name.data();
}

Buffer::Buffer(std::size_t bytes)
    : bytes_(bytes),
      memory_(create("cuMemAlloc_v2", bytes), [](void* m) { try_call("cuMemFree_v2", m); }) {
  fill(0);
}

Address Buffer::address(std::size_t offset) const {
  return Address{reinterpret_cast<std::uint64_t>(memory_.get()) + offset};
}

void Buffer::fill(std::uint8_t byte) { call("cuMemsetD8_v2", address(), byte, bytes_); }

void Buffer::upload(const void* from) { call("cuMemcpyHtoD_v2", address(), from, bytes_); }

void Buffer::download(void* to, std::size_t offset, std::size_t bytes) const {
  call("cuMemcpyDtoH_v2", to, address(offset), bytes);
}

Module::Module(ByteView cubin)
    : module_(create("cuModuleLoadData", cubin.data()),
              [](void* module) { try_call("cuModuleUnload", module); }) {}

void* Module::function(const std::string& kernel) const {
  return create("cuModuleGetFunction", module_.get(), kernel.c_str());
}

void Module::launch_packed(const std::string& kernel, Shape shape, void** arguments) const {
  call("cuLaunchKernel", function(kernel), shape.blocks, 1U, 1U, shape.threads, 1U, 1U, 0U,
       kDefaultStream, arguments, static_cast<void**>(nullptr));
}

int Module::largest_block(const std::string& kernel) const {
  int threads = 0;
  call("cuFuncGetAttribute", &threads, kMaxThreadsPerBlock, function(kernel));
  return threads;
}

float milliseconds_of(const std::function<void()>& launches) {
  static void* const start = create("cuEventCreate", 0U);
  static void* const stop = create("cuEventCreate", 0U);
  call("cuEventRecord", start, kDefaultStream);
  launches();
  call("cuEventRecord", stop, kDefaultStream);
  call("cuEventSynchronize", stop);
  float milliseconds = 0;
  call("cuEventElapsedTime", &milliseconds, start, stop);
  return milliseconds;
}

}  // namespace ffmafix::test::gpu
