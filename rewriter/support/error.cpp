#include "rewriter/support/error.hpp"

#include <fmt/core.h>

namespace ffmafix {
namespace {

/// The length of the printable UTF-8 character that starts `text`, or 0.
std::size_t printable_length(std::string_view text) {
  const auto byte = [&](std::size_t i) { return static_cast<unsigned char>(text[i]); };
  if (byte(0) < 0x80) return byte(0) >= 0x20 && byte(0) != 0x7f ? 1 : 0;
  if (byte(0) < 0xc2 || byte(0) > 0xf4) return 0;
  const std::size_t length = byte(0) < 0xe0 ? 2 : byte(0) < 0xf0 ? 3 : 4;
  if (text.size() < length) return 0;
  char32_t code = byte(0) & (0x7fU >> length);
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte(i) & 0xc0) != 0x80) return 0;
    code = code << 6 | (byte(i) & 0x3fU);
  }
  // Below these a sequence is overlong, or one of the C1 controls.
  constexpr char32_t kSmallest[] = {0xa0, 0x800, 0x10000};
  const bool surrogate = code >= 0xd800 && code < 0xe000;
  return code >= kSmallest[length - 2] && code <= 0x10ffff && !surrogate ? length : 0;
}

}  // namespace

Failure fail(std::string cause, std::string remedy) {
  return Failure(Error{.cause = std::move(cause), .remedy = std::move(remedy)});
}

Failure fail_at(std::uint32_t offset, std::string cause, std::string remedy) {
  return Failure(Error{.cause = std::move(cause), .remedy = std::move(remedy), .offset = offset});
}

Failure in_file(Error error, std::string_view file) {
  error.file = error.file.empty() ? std::string(file) : fmt::format("{}({})", file, error.file);
  return Failure(std::move(error));
}

Failure in_kernel(Error error, std::string_view kernel) {
  if (error.kernel.empty()) error.kernel = kernel;
  return Failure(std::move(error));
}

std::string describe(const Error& error) {
  std::string text;
  if (!error.file.empty()) text += error.file + ": ";
  text += error.kernel;
  if (error.offset) text += fmt::format("+{:#x}", *error.offset);
  if (!error.kernel.empty() || error.offset) text += ": ";
  text = printable(text + error.cause);
  if (!error.remedy.empty()) text += "\n  to fix: " + printable(error.remedy);
  return text;
}

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::size_t length = printable_length(text);
    if (length == 0) {
      shown += fmt::format("\\x{:02x}", static_cast<unsigned char>(text.front()));
    } else {
      shown += text.substr(0, length);
    }
    text.remove_prefix(length == 0 ? 1 : length);
  }
  return shown;
}

}  // namespace ffmafix
