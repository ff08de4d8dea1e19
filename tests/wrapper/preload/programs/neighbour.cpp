// Another preloaded library. It wraps a function of the driver, as a tracer would, and spoils
// writes to cache entries as NEIGHBOUR_FAULT says: "kill" or "full".
#include <dlfcn.h>
#include <sys/types.h>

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
