// The dynamic loader's functions, through which programs find the driver. A router chooses the
// function that serves each call. Allocators and sanitizers call dlsym while the process is still
// starting, so a router must do next to nothing for a name that is not ours.

#include <dlfcn.h>
#include <unistd.h>

#include <cstring>

#include <fmt/core.h>

#include "wrapper/preload/hooks.hpp"
#include "wrapper/preload/messages.hpp"
#include "wrapper/preload/symbols.hpp"

using namespace ffmafix::preload;

/// As our dlsym, but with the C library's right behind it.
extern "C" [[gnu::visibility("hidden")]] void* ffmafix_last_dlsym(void* handle, const char* symbol);

namespace {

constexpr std::string_view kUnseen = "warning: kernels may load unseen, and keep their FFMA: ";

template <class Function>
void* route(Function* function) {
  return reinterpret_cast<void*>(function);
}

bool is_hooked_name(const char* symbol) {
  return symbol[0] == 'c' && symbol[1] == 'u' && is_hooked(symbol);
}

/// The driver, or a library that stands in front of it or of dlsym, as we do.
bool is_interposer(const void* caller) {
  return exports(caller, "dlsym") || exports(caller, "cuModuleLoadData");
}

/// A library that wraps a function finds the one behind its own with RTLD_NEXT. We are in that
/// chain already, and must not close it to a loop.
bool continues_chain(void* handle, const char* symbol, const void* caller) {
  return handle == RTLD_NEXT && exports(caller, symbol);
}

/// Whether a program asks for the real dlsym, which would show it the driver without our hooks.
bool wants_dlsym(const char* symbol, const void* caller) {
  return is_same_name(symbol, "dlsym") && !is_interposer(caller);
}

void* give_last_dlsym() { return route(ffmafix_last_dlsym); }

void* hooked_libc_dlsym(void* handle, const char* symbol) {
  return hooked(symbol, libc_dlsym()(handle, symbol));
}

void* hooked_dlvsym(void* handle, const char* symbol, const char* version) {
  const auto next = reinterpret_cast<decltype(&dlvsym)>(function_behind_us("dlvsym"));
  return hooked(symbol, next(handle, symbol, version));
}

constexpr const char* kSteered = "ffmafix_steered";

/// Whether a program looks for a function of cuBLAS, past the library that steers it.
bool bypasses_steering(void* handle, const char* symbol, const void* caller) {
  return symbol[0] == 'c' && std::strncmp(symbol, "cublas", 6) == 0 && handle != RTLD_DEFAULT &&
         handle != RTLD_NEXT && !exports(caller, kSteered);
}

void* steered_dlsym(void* handle, const char* symbol) {
  const auto steered =
      reinterpret_cast<void* (*)(const char*, void*)>(next_dlsym()(RTLD_DEFAULT, kSteered));
  void* function = next_dlsym()(handle, symbol);
  if (steered == nullptr || function == nullptr) return function;
  function = steered(symbol, function);
  ::dlerror();  // it may have looked for a symbol in vain
  return function;
}

void* route_lookup(void* handle, const char* symbol, const void* caller, Dlsym ours, Dlsym next) {
  if (is_hooked_name(symbol) && !continues_chain(handle, symbol, caller)) {
    return route(handle == RTLD_NEXT ? hooked_next : ours);
  }
  if (bypasses_steering(handle, symbol, caller)) return route(steered_dlsym);
  if (handle != RTLD_DEFAULT && wants_dlsym(symbol, caller)) return route(give_last_dlsym);
  if (is_same_name(symbol, "optixQueryFunctionTable") && !is_interposer(caller)) {
    say_plainly(kUnseen, "the program uses OptiX, which compiles and loads its own");
  }
  return route(next);
}

/// Whether this call brings in a library that binds to the driver and to dlsym past us.
bool isolates(const char* file, int flags, const void* caller) {
  if (file == nullptr || (flags & RTLD_NOLOAD) != 0 || is_interposer(caller)) return false;
  // Programs look for optional plug-ins by trying them. Only the loader can resolve a bare name or
  // $ORIGIN.
  const bool is_path = std::strchr(file, '/') != nullptr && std::strchr(file, '$') == nullptr;
  return !is_path || ::access(file, F_OK) == 0;
}

void warn_of(const char* file, std::string_view means) noexcept {
  try {
    say(kUnseen,
        {.cause = fmt::format("it is opened with {}, which hides it from ffmafix", means),
         .remedy = "if it uses CUDA, replace it with the copy that `ffmafix rewrite` makes",
         .file = file});
  } catch (const std::bad_alloc&) {
    say_plainly(kUnseen, file);
  }
}

void check_open(const char* file, int flags, const void* caller) {
  // The driver itself is still found through our dlsym.
  if ((flags & RTLD_DEEPBIND) != 0 && isolates(file, flags, caller) &&
      std::strstr(file, "libcuda.so") == nullptr) {
    warn_of(file, "RTLD_DEEPBIND");
  }
}

}  // namespace

// A router gets the three first arguments of the call, and the address that it returns to.
extern "C" {

[[gnu::used]] void* ffmafix_route_dlsym(void* handle, const char* symbol, void* /*unused*/,
                                        const void* caller) {
  return route_lookup(handle, symbol, caller, hooked_dlsym, next_dlsym());
}

[[gnu::used]] void* ffmafix_route_last_dlsym(void* handle, const char* symbol, void* /*unused*/,
                                             const void* caller) {
  return route_lookup(handle, symbol, caller, hooked_libc_dlsym, libc_dlsym());
}

[[gnu::used]] void* ffmafix_route_dlvsym(void* handle, const char* symbol, const char* /*version*/,
                                         const void* caller) {
  if (is_hooked_name(symbol) && !continues_chain(handle, symbol, caller)) {
    return route(hooked_dlvsym);
  }
  return wants_dlsym(symbol, caller) ? route(give_last_dlsym) : function_behind_us("dlvsym");
}

[[gnu::used]] void* ffmafix_route_dlopen(const char* file, int flags, void* /*unused*/,
                                         const void* caller) {
  check_open(file, flags, caller);
  return function_behind_us("dlopen");
}

[[gnu::used]] void* ffmafix_route_dlmopen(Lmid_t space, const char* file, int flags,
                                          const void* caller) {
  if (space == LM_ID_BASE) {
    check_open(file, flags, caller);
  } else if (isolates(file, flags, caller)) {
    warn_of(file, "dlmopen");
  }
  return function_behind_us("dlmopen");
}

}  // extern "C"

// These functions search relative to the library that they return to. So ours have to jump to the
// next one, not call it, and C++ cannot promise that.
asm(R"(
  .macro routed name, router
  .pushsection .text
  .globl \name
  .type \name, %function
  .balign 16
\name:
  .cfi_startproc
)"
#if defined(__x86_64__)
    R"(
  endbr64
  mov (%rsp), %rcx
  sub $24, %rsp
  .cfi_adjust_cfa_offset 24
  mov %rdi, (%rsp)
  mov %rsi, 8(%rsp)
  mov %rdx, 16(%rsp)
  call \router
  mov (%rsp), %rdi
  mov 8(%rsp), %rsi
  mov 16(%rsp), %rdx
  add $24, %rsp
  .cfi_adjust_cfa_offset -24
  jmp *%rax
)"
#elif defined(__aarch64__)
    R"(
  hint #34  // bti c
  stp x29, x30, [sp, #-48]!
  .cfi_adjust_cfa_offset 48
  .cfi_rel_offset x30, 8
  stp x0, x1, [sp, #16]
  str x2, [sp, #32]
  mov x3, x30
  bl \router
  mov x16, x0
  ldp x0, x1, [sp, #16]
  ldr x2, [sp, #32]
  ldp x29, x30, [sp], #48
  .cfi_adjust_cfa_offset -48
  .cfi_restore x30
  br x16
)"
#else
#error "the interceptor supports x86-64 and AArch64"
#endif
    R"(
  .cfi_endproc
  .size \name, . - \name
  .popsection
  .endm

  routed dlsym, ffmafix_route_dlsym
  routed dlvsym, ffmafix_route_dlvsym
  routed ffmafix_dlopen, ffmafix_route_dlopen
  routed dlmopen, ffmafix_route_dlmopen
  routed ffmafix_last_dlsym, ffmafix_route_last_dlsym
  .hidden ffmafix_last_dlsym
)");

// Programs bind to dlopen by version. Nsight Compute exports one too, and takes the library with
// the unversioned name for itself, so that must not be ours.
asm(R"(
  .symver ffmafix_dlopen, dlopen@GLIBC_2.2.5
  .symver ffmafix_dlopen, dlopen@GLIBC_2.17
  .symver ffmafix_dlopen, dlopen@GLIBC_2.34
)");
