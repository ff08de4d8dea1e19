#pragma once

#include "rewriter/support/error.hpp"

namespace ffmafix::preload {

/// Starts the message for a refused load. Some programs ignore the error, and go on.
inline constexpr std::string_view kLoadFails =
    "error: a load fails, so do not trust this run's results: ";

/// Prints `ffmafix: `, the prefix and the error, unless this process has printed them before: the
/// runtime retries a load that failed.
void say(std::string_view prefix, const Error& error);

/// The same for a fixed text. It needs no memory, and a signal handler may call it.
void say_plainly(std::string_view prefix, std::string_view text) noexcept;

}  // namespace ffmafix::preload
