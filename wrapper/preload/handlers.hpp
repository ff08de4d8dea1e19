#pragma once

#include "wrapper/preload/driver.hpp"
#include "wrapper/preload/jit_options.hpp"

// What each hooked function of the driver does. `next` is the function that the program meant to
// call, and the other parameters are the driver's.

namespace ffmafix::preload {

template <class... Parameters>
using Next = Code (*)(Parameters...);

Code module_load(Next<Handle*, const char*> next, Handle* module, const char* path);
Code module_load_data(Next<Handle*, const void*> next, Handle* module, const void* image);
Code module_load_data_ex(Next<Handle*, const void*, unsigned, JitOption*, void**> next,
                         Handle* module, const void* image, unsigned count, JitOption* names,
                         void** values);
Code module_load_fat_binary(Next<Handle*, const void*> next, Handle* module, const void* image);

/// The loading functions of the runtime's export table. The first two take only a fatbin's wrapper;
/// the symbols are host variables, as in CU_JIT_GLOBAL_SYMBOL_NAMES.
Code runtime_load(Next<Handle*, const void*> next, Handle* module, const void* wrapper);
Code runtime_load_with_symbols(Next<Handle*, const void*, void*, void*, unsigned> next,
                               Handle* module, const void* wrapper, void* names, void* addresses,
                               unsigned count);
Code runtime_load_with_options(Next<const void*, Handle*, JitOption*, void**, unsigned> next,
                               const void* image, Handle* module, JitOption* names, void** values,
                               unsigned count);

Code library_load_data(
    Next<Handle*, const void*, JitOption*, void**, unsigned, int*, void**, unsigned> next,
    Handle* library, const void* image, JitOption* jit_names, void** jit_values, unsigned jit_count,
    int* names, void** values, unsigned count);
Code library_load_from_file(
    Next<Handle*, const char*, JitOption*, void**, unsigned, int*, void**, unsigned> next,
    Handle* library, const char* path, JitOption* jit_names, void** jit_values, unsigned jit_count,
    int* names, void** values, unsigned count);

/// A link is rewritten when it is complete, so it makes no difference how its inputs were added.
Code link_complete(Next<Handle, const void**, std::size_t*> next, Handle link, const void** cubin,
                   std::size_t* size);

/// cuModuleUnload, cuLibraryUnload and cuLinkDestroy
Code destroy(Next<Handle> next, Handle owner);

}  // namespace ffmafix::preload
