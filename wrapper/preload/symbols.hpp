#pragma once

// Finds the functions that our exports stand in front of. Allocators and sanitizers call dlsym
// while the process is still starting, so nothing here allocates or relies on a constructor.

namespace ffmafix::preload {

using Dlsym = void* (*)(void* handle, const char* name);

/// The C library's own `dlsym`.
Dlsym libc_dlsym();

/// The definition behind ours: the C library's, or another preloaded library's.
void* function_behind_us(const char* name);

/// The `dlsym` behind ours.
Dlsym next_dlsym();

/// `setenv`, or `unsetenv` for a null value. bash has its own, which do not work before its `main`.
void set_variable(const char* name, const char* value);

/// Whether the program or library that holds `address` defines and exports `name` itself.
bool exports(const void* address, const char* name);

/// As `strcmp`, which a sanitizer intercepts before it is ready.
bool is_same_name(const char* one, const char* other);

}  // namespace ffmafix::preload
