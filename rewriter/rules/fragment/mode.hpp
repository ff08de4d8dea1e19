#pragma once

namespace ffmafix {

/// What becomes of an FFMA; docs/accuracy.md has each mode's promise.
enum class Mode { safe, exact, split, throttled };

}  // namespace ffmafix
