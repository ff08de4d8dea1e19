#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tl/expected.hpp>

namespace ffmafix {

/// Says where, why and what to do next. Outer layers fill in the parts of the place that they know.
struct Error {
  std::string cause;
  std::string remedy;
  std::string file;
  std::string kernel;
  std::optional<std::uint32_t> offset;
};

template <class T>
using Result = tl::expected<T, Error>;
using Status = Result<void>;
using Failure = tl::unexpected<Error>;

Failure fail(std::string cause, std::string remedy = {});
Failure fail_at(std::uint32_t offset, std::string cause, std::string remedy = {});

/// Names the file. One that is already named becomes a part of it: `libk.a(k.o)`.
Failure in_file(Error error, std::string_view file);
/// Names the kernel, unless one is named already.
Failure in_kernel(Error error, std::string_view kernel);

/// `file: kernel+0x40: cause`, then the remedy on a line of its own; no final newline.
std::string describe(const Error& error);

/// `text` with control characters and invalid UTF-8 escaped, so that a terminal only shows it.
std::string printable(std::string_view text);

}  // namespace ffmafix

#define FFMAFIX_JOIN_TOKENS(a, b) a##b
#define FFMAFIX_JOIN(a, b) FFMAFIX_JOIN_TOKENS(a, b)

/// Returns the error of a failed Result from the enclosing function.
#define FFMAFIX_CHECK(...)                                                  \
  do {                                                                      \
    auto&& ffmafix_status = (__VA_ARGS__);                                  \
    if (!ffmafix_status) return ::ffmafix::Failure(ffmafix_status.error()); \
  } while (false)

// NOLINTBEGIN(bugprone-macro-parentheses): `target` may be a declaration.
#define FFMAFIX_TRY_NAMED(result, target, ...)                       \
  auto result = (__VA_ARGS__);                                       \
  if (!result) return ::ffmafix::Failure(std::move(result.error())); \
  target = std::move(*result)
// NOLINTEND(bugprone-macro-parentheses)

/// As FFMAFIX_CHECK, and moves the value into `target`: `FFMAFIX_TRY(Bytes in, read_file(path));`
#define FFMAFIX_TRY(target, ...) \
  FFMAFIX_TRY_NAMED(FFMAFIX_JOIN(ffmafix_result_, __LINE__), target, __VA_ARGS__)
