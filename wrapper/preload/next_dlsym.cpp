// Allocators and sanitizers call dlsym while the process is still starting. So nothing here may
// allocate, take a lock or rely on a constructor.
#include "wrapper/preload/next_dlsym.hpp"

#include <dlfcn.h>

namespace ffmafix::preload {
namespace {

#if defined(__aarch64__)
constexpr const char* kFirstGlibcVersion = "GLIBC_2.17";
#else
constexpr const char* kFirstGlibcVersion = "GLIBC_2.2.5";
#endif

}  // namespace

Dlsym next_dlsym() {
  static Dlsym known = nullptr;
  Dlsym next = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (next != nullptr) return next;
  const auto versioned = reinterpret_cast<Dlsym>(::dlvsym(RTLD_NEXT, "dlsym", kFirstGlibcVersion));
  // Asking by version passes over other preloaded libraries; asking again finds them.
  next = reinterpret_cast<Dlsym>(versioned(RTLD_NEXT, "dlsym"));
  __atomic_store_n(&known, next, __ATOMIC_RELAXED);
  return next;
}

}  // namespace ffmafix::preload
