#pragma once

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

/// The same for RTLD_NEXT, from a caller that does not export the symbol itself.
void* hooked_next(void* handle, const char* symbol);

/// A hook in front of `function` if `symbol` has one; else `function`.
void* hooked(std::string_view symbol, void* function);

/// What a program would have been bound to if we did not export this symbol; else null.
void* next_definition(const char* symbol);

}  // namespace ffmafix::preload
