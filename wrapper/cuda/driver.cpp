#include "wrapper/cuda/driver.hpp"

#include <dlfcn.h>

#include <array>

#include <fmt/core.h>

namespace ffmafix::cuda {

Result<Driver> Driver::load() {
  void* library = ::dlopen(kDriverLibrary, RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) return fail(::dlerror());
  return Driver(library, ::dlsym);
}

void* Driver::find(const char* name) const {
  return library_ == nullptr ? nullptr : dlsym_(library_, name);
}

tl::expected<unsigned, Code> Driver::try_architecture_of(int device) const {
  unsigned sm = 0;
  for (const Attribute digit : {Attribute::major, Attribute::minor}) {
    int value = 0;
    const Code code = try_call("cuDeviceGetAttribute", &value, digit, device);
    if (code != Code::success) return tl::unexpected(code);
    sm = 10 * sm + value;
  }
  return sm;
}

Result<unsigned> Driver::architecture_of(int device) const {
  const auto sm = try_architecture_of(device);
  if (!sm) return failure("cuDeviceGetAttribute", sm.error());
  return *sm;
}

Result<std::string> Driver::name_of(int device) const {
  std::array<char, 256> name{};
  FFMAFIX_CHECK(call("cuDeviceGetName", name.data(), int{name.size() - 1}, device));
  return name.data();
}

Failure Driver::failure(const char* name, Code code) const {
  if (find(name) == nullptr) {
    return fail(fmt::format("the NVIDIA driver lacks {}", name), "install a driver for CUDA 12");
  }
  const char* text = nullptr;
  try_call("cuGetErrorString", code, &text);
  return fail(fmt::format("{} fails with error {} ({})", name, int(code), text ? text : "unknown"));
}

}  // namespace ffmafix::cuda
