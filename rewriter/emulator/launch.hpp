#pragma once

#include <array>
#include <string>
#include <vector>

#include "rewriter/support/bytes.hpp"
#include "rewriter/support/error.hpp"

namespace ffmafix::emulator {

/// The most that a launch's buffers and a cubin's variables may take together.
inline constexpr std::uint64_t kMaxMemoryBytes = 128 << 20;

enum class Type : std::uint8_t { f32, f64, i8, u8, i16, u16, i32, u32, i64, u64 };

std::size_t size_of(Type type);

struct Argument {
  std::string name;
  Type type = Type::f32;
  /// The kernel gets the address of a buffer, and the bytes of anything else.
  bool is_buffer = false;
  Bytes data;

  std::size_t count() const { return data.size() / size_of(type); }
  /// Exact for every type.
  long double element(std::size_t index) const;
  /// The shortest text that reads back as the element.
  std::string element_text(std::size_t index) const;
  /// False, and no change, if the type cannot hold `value`.
  bool append_element(long double value);
};

using Extent = std::array<std::uint32_t, 3>;

struct Launch {
  std::string kernel;
  Extent grid = {1, 1, 1}, block = {1, 1, 1};
  std::uint32_t shared_bytes = 0;    ///< dynamic shared memory
  std::uint32_t stack_bytes = 1024;  ///< for each thread, unless the kernel declares more
  std::uint64_t max_instructions = 20'000'000;
  std::vector<Argument> arguments;
};

/// Reads the JSON description that docs/emulator.md defines.
Result<Launch> read_launch(std::string_view text);

/// The buffers among `arguments`, as JSON.
std::string buffers_to_json(const std::vector<Argument>& arguments);

}  // namespace ffmafix::emulator
