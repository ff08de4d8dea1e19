#pragma once

#include <cstdint>
#include <string_view>

#include "rewriter/support/error.hpp"

namespace ffmafix::container {

// docs/files.md states these limits, beside what NVIDIA's libraries need.
inline constexpr std::uint64_t kMebibyte = 1 << 20;
inline constexpr std::uint64_t kMaxFileSize = 16384 * kMebibyte;
inline constexpr std::uint64_t kMaxUnpackedImageSize = 256 * kMebibyte;
inline constexpr std::uint64_t kMaxImages = 1 << 18;
/// Each of them is unpacked from the start of their entry.
inline constexpr std::uint64_t kMaxConcatenatedImages = 64;
inline constexpr std::uint64_t kMaxMembers = 1 << 18;
inline constexpr std::uint64_t kMaxNameLength = 4096;
inline constexpr unsigned kMaxNesting = 4;
/// How often a file's data may start like device code and then prove to be something else.
inline constexpr std::uint64_t kMaxFalseLeads = 4096;

/// What all the images of a file may unpack to.
constexpr std::uint64_t max_unpacked_total(std::uint64_t file_size) {
  return 2 * kMaxUnpackedImageSize + 200 * file_size;
}

/// The error for a `thing`, such as "fatbin", that contradicts its own format.
Failure damaged(std::string_view thing, std::string_view what);

/// The error for a file that has more of `what` than `limit`.
Failure over_limit(std::string_view what, std::uint64_t limit);

}  // namespace ffmafix::container
