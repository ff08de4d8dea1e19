#include "tests/gpu/harness/driver.hpp"

#include "wrapper/cuda/driver.hpp"

namespace ffmafix::test::gpu {
namespace {

constexpr int kMaxThreadsPerBlock = 0;  // CUfunction_attribute
constexpr int kDevice = 0;
constexpr void* kDefaultStream = nullptr;

template <class T>
T or_fault(Result<T> result) {
  if (!result) throw Fault(result.error().cause);
  if constexpr (!std::is_void_v<T>) return std::move(*result);
}

const cuda::Driver& driver() {
  static const cuda::Driver loaded = or_fault(cuda::Driver::load().map_error(
      [](const Error& error) { return Error{"there is no NVIDIA driver: " + error.cause}; }));
  return loaded;
}

template <class... Arguments>
void call(const char* name, Arguments... arguments) {
  or_fault(driver().call(name, arguments...));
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

}  // namespace

std::string device_target() {
  call("cuInit", 0U);
  return "sm_" + std::to_string(or_fault(driver().architecture_of(kDevice)));
}

std::string device_name() {
  call("cuInit", 0U);
  return or_fault(driver().name_of(kDevice));
}

Buffer::Buffer(std::size_t bytes)
    : bytes_(bytes), memory_(create("cuMemAlloc_v2", bytes), [](void* m) {
        driver().try_call("cuMemFree_v2", m);
      }) {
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
              [](void* module) { driver().try_call("cuModuleUnload", module); }) {}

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
