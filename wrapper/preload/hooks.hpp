#pragma once

#include <new>

#include "wrapper/preload/handlers.hpp"

namespace ffmafix::preload {

/// cuGetProcAddress, and cuGetProcAddress_v2, which has a status
Code get_proc_address(Next<const char*, void**, int, std::uint64_t> next, const char* name,
                      void** function, int version, std::uint64_t flags);
Code get_proc_address_v2(Next<const char*, void**, int, std::uint64_t, int*> next, const char* name,
                         void** function, int version, std::uint64_t flags, int* status);

bool is_hooked(const char* symbol);

/// `dlsym` for a symbol that `is_hooked`: a hook in front of what the handle has, if it has it.
void* hooked_dlsym(void* handle, const char* symbol);

/// What a program would have been bound to if we did not export this symbol; else null.
void* next_definition(const char* symbol);

/// Runs a handler. No exception gets into the program, which may be written in anything.
template <class... Parameters>
Code run_handler(Code (*handler)(Next<Parameters...>, Parameters...), void* next,
                 std::type_identity_t<Parameters>... arguments) noexcept {
  if (next == nullptr) return Code::not_initialised;
  try {
    return handler(reinterpret_cast<Next<Parameters...>>(next), arguments...);
  } catch (const std::bad_alloc&) {
    return Code::out_of_memory;
  } catch (...) {
    return Code::unknown;
  }
}

}  // namespace ffmafix::preload
