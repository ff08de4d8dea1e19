// All that the preloaded library exports: the driver's functions for programs that link against
// it, and dlsym for those that look them up.

#include <dlfcn.h>

#include "wrapper/preload/hooks.hpp"
#include "wrapper/preload/next_dlsym.hpp"

using namespace ffmafix::preload;

extern "C" {

/// Chooses the function that serves a call of dlsym. RTLD_NEXT is how a library behind us finds the
/// function behind itself, and must not lead back to us.
[[gnu::used]] Dlsym ffmafix_route_dlsym(void* handle, const char* symbol) {
  const bool of_driver = handle != RTLD_NEXT && symbol[0] == 'c' && symbol[1] == 'u';
  return of_driver && is_hooked(symbol) ? hooked_dlsym : next_dlsym();
}

#pragma GCC visibility push(default)

Code cuGetProcAddress(const char* name, void** function, int version, std::uint64_t flags) {
  return run_handler(get_proc_address, next_definition(__func__), name, function, version, flags);
}

Code cuGetProcAddress_v2(const char* name, void** function, int version, std::uint64_t flags,
                         int* status) {
  return run_handler(get_proc_address_v2, next_definition(__func__), name, function, version, flags,
                     status);
}

Code cuLibraryLoadData(Handle* library, const void* image, int* jit_names, void** jit_values,
                       unsigned jit_count, int* names, void** values, unsigned count) {
  return run_handler(library_load_data, next_definition(__func__), library, image, jit_names,
                     jit_values, jit_count, names, values, count);
}

Code cuLibraryLoadFromFile(Handle* library, const char* path, int* jit_names, void** jit_values,
                           unsigned jit_count, int* names, void** values, unsigned count) {
  return run_handler(library_load_from_file, next_definition(__func__), library, path, jit_names,
                     jit_values, jit_count, names, values, count);
}

Code cuLibraryUnload(Handle library) {
  return run_handler(destroy, next_definition(__func__), library);
}

Code cuLinkComplete(Handle link, const void** cubin, std::size_t* size) {
  return run_handler(link_complete, next_definition(__func__), link, cubin, size);
}

Code cuLinkDestroy(Handle link) { return run_handler(destroy, next_definition(__func__), link); }

Code cuModuleLoad(Handle* module, const char* path) {
  return run_handler(module_load, next_definition(__func__), module, path);
}

Code cuModuleLoadData(Handle* module, const void* image) {
  return run_handler(module_load_data, next_definition(__func__), module, image);
}

Code cuModuleLoadDataEx(Handle* module, const void* image, unsigned count, int* names,
                        void** values) {
  return run_handler(module_load_data_ex, next_definition(__func__), module, image, count, names,
                     values);
}

Code cuModuleLoadFatBinary(Handle* module, const void* image) {
  return run_handler(module_load_fat_binary, next_definition(__func__), module, image);
}

Code cuModuleUnload(Handle module) {
  return run_handler(destroy, next_definition(__func__), module);
}

#pragma GCC visibility pop

}  // extern "C"

// dlsym searches relative to the library that it returns to. So ours has to jump to the next one,
// not call it, and C++ cannot promise that.
asm(R"(
  .pushsection .text
  .globl dlsym
  .type dlsym, %function
  .balign 16
dlsym:
  .cfi_startproc
)"
#if defined(__x86_64__)
    R"(
  endbr64
  sub $24, %rsp
  .cfi_adjust_cfa_offset 24
  mov %rdi, (%rsp)
  mov %rsi, 8(%rsp)
  call ffmafix_route_dlsym
  mov (%rsp), %rdi
  mov 8(%rsp), %rsi
  add $24, %rsp
  .cfi_adjust_cfa_offset -24
  jmp *%rax
)"
#elif defined(__aarch64__)
    R"(
  hint #34  // bti c
  stp x29, x30, [sp, #-32]!
  .cfi_adjust_cfa_offset 32
  .cfi_rel_offset x30, 8
  stp x0, x1, [sp, #16]
  bl ffmafix_route_dlsym
  mov x16, x0
  ldp x0, x1, [sp, #16]
  ldp x29, x30, [sp], #32
  .cfi_adjust_cfa_offset -32
  .cfi_restore x30
  br x16
)"
#else
#error "the interceptor supports x86-64 and AArch64"
#endif
    R"(
  .cfi_endproc
  .size dlsym, . - dlsym
  .popsection
)");
