// Another preloaded library. It wraps a function of the driver, as a tracer would, and does the
// harm that NEIGHBOUR_FAULT names: "kill" or "full" in a write to the cache, or no "memory".
#include <dlfcn.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>

extern "C" int cuModuleLoadData(void** module, const void* image) {
  std::puts("the neighbour saw a load");
  void* next = dlsym(RTLD_NEXT, "cuModuleLoadData");
  if (next == nullptr) next = dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuModuleLoadData");
  return reinterpret_cast<decltype(&cuModuleLoadData)>(next)(module, image);
}

/// As Nsight Compute's, it looks for its own library at the address of dlopen.
extern "C" void* dlopen(const char* file, int flags) noexcept {
  Dl_info self{};
  if (std::getenv("NEIGHBOUR_LOCATES_ITSELF") != nullptr &&
      dladdr(reinterpret_cast<void*>(dlopen), &self) != 0) {
    std::puts(self.dli_fname);
  }
  return reinterpret_cast<decltype(&dlopen)>(dlsym(RTLD_NEXT, "dlopen"))(file, flags);
}

extern "C" void* __libc_malloc(size_t size);

/// Memory runs out for the interceptor alone, which has its own `operator new`.
extern "C" void* malloc(size_t size) noexcept {
  const char* fault = std::getenv("NEIGHBOUR_FAULT");
  Dl_info caller{};
  const bool fails = fault != nullptr && std::string_view(fault) == "memory" &&
                     gettid() != getpid() && dladdr(__builtin_return_address(0), &caller) != 0 &&
                     std::string_view(caller.dli_fname).ends_with("libffmafix_preload.so");
  return fails ? nullptr : __libc_malloc(size);
}

extern "C" ssize_t write(int file, const void* data, size_t size) {
  const auto next = reinterpret_cast<decltype(&write)>(dlsym(RTLD_NEXT, "write"));
  const char* fault = std::getenv("NEIGHBOUR_FAULT");
  const std::string_view text(static_cast<const char*>(data), size);
  if (fault == nullptr || !text.starts_with("ffmafix1")) return next(file, data, size);
  next(file, data, size / 2);
  if (std::string_view(fault) == "kill") std::raise(SIGKILL);
  errno = ENOSPC;
  return -1;
}
