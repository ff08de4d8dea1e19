#include "wrapper/steer/library.hpp"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <map>
#include <mutex>

#include "wrapper/cuda/driver.hpp"

namespace ffmafix::steer {
namespace {

void* open_loaded(const char* file) { return ::dlopen(file, RTLD_LAZY | RTLD_NOLOAD); }

void* open_holder_of(const void* address) {
  Dl_info info{};
  return address != nullptr && ::dladdr(address, &info) != 0 ? open_loaded(info.dli_fname)
                                                             : nullptr;
}

/// The library that defines `function`, among `scope` and its dependencies. Closes `scope`.
void* open_definer(void* scope, const char* function) {
  if (scope == nullptr) return nullptr;
  void* definer = open_holder_of(::dlsym(scope, function));
  ::dlclose(scope);
  return definer;
}

void* own_library() { return open_holder_of(reinterpret_cast<const void*>(&open_loaded)); }

/// The first cuBLAS or cuBLASLt in which the program has looked a function up by hand.
std::atomic<void*>& looked_up_in(std::string_view function) {
  static std::atomic<void*> plain, light;
  return function.starts_with("cublasLt") ? light : plain;
}

/// It is never closed.
void* open_library(const char* function, const void* caller) {
  // A plug-in's own dependency lies outside the global search order, and may be another release.
  void* library = open_definer(open_holder_of(caller), function);
  if (library == nullptr || library == own_library()) library = looked_up_in(function);
  if (library == nullptr) library = open_holder_of(::dlsym(RTLD_NEXT, function));
  // After a tail call, `caller` tells nothing.
  for (const char* file : {"libcublas.so.13", "libcublasLt.so.13", "libcublas.so.12",
                           "libcublasLt.so.12", "libcublas.so.11", "libcublasLt.so.11"}) {
    if (library == nullptr) library = open_definer(open_loaded(file), function);
  }
  return library;
}

}  // namespace

bool is_wanted() {
  static void* const loaded = open_loaded(cuda::kDriverLibrary);
  const cuda::Driver driver(loaded, ::dlsym);
  int device = 0;
  if (driver.try_call("cuCtxGetDevice", &device) != cuda::Code::success) return true;
  const unsigned sm = driver.try_architecture_of(device).value_or(0);
  for (const char* rest = std::getenv(kArchitecturesVariable); rest != nullptr && *rest != '\0';) {
    char* end = nullptr;
    if (std::strtoul(rest, &end, 10) == sm) return true;
    rest = *end == ',' ? end + 1 : nullptr;
  }
  return false;
}

Library::Library(const char* function, const void* caller) {
  // The search reads whole symbol tables, so each place of call pays for it once.
  static std::mutex mutex;
  static auto& known = *new std::map<std::pair<const char*, const void*>, void*>;
  const std::pair place(function, caller);
  {
    const std::lock_guard lock(mutex);
    if (const auto found = known.find(place); found != known.end()) handle_ = found->second;
  }
  if (handle_ != nullptr) return;
  // Not under our lock: it takes the loader's, which a constructor that calls us holds.
  handle_ = open_library(function, caller);
  const std::lock_guard lock(mutex);
  known[place] = handle_;
}

void* Library::find(const char* name) const {
  return handle_ == nullptr ? nullptr : ::dlsym(handle_, name);
}

/// The interceptor calls this for what `dlsym` has found. Our export serves one release only.
extern "C" [[gnu::visibility("default")]] void* ffmafix_steered(const char* symbol,
                                                                void* function) {
  void* ours = ::dlsym(own_library(), symbol);
  void* library = open_holder_of(function);
  if (ours == nullptr || library == nullptr || library == own_library()) return function;
  void* first = nullptr;
  return looked_up_in(symbol).compare_exchange_strong(first, library) || first == library
             ? ours
             : function;
}

}  // namespace ffmafix::steer
