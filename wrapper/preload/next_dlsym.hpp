#pragma once

namespace ffmafix::preload {

using Dlsym = void* (*)(void* handle, const char* name);

/// The `dlsym` that ours stands in front of: the C library's, or another preloaded library's.
Dlsym next_dlsym();

}  // namespace ffmafix::preload
