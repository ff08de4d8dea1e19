// Distributions ship fmt only as a shared library, which would bring itself and libstdc++ into
// every process. This file defines the part of it that the rest of the code links against.
#define FMT_HEADER_ONLY 1
#include <fmt/format.h>

namespace ffmafix::preload {

[[gnu::used]] std::string instantiate_fmt(int value) { return fmt::format("{}", value); }

}  // namespace ffmafix::preload
