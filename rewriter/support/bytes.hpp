#pragma once

#include <bit>
#include <cassert>
#include <cstdint>
#include <cstring>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>
#include <vector>

namespace ffmafix {

static_assert(std::endian::native == std::endian::little, "CUDA's formats are read in place");

using Bytes = std::vector<std::uint8_t>;
using ByteView = std::span<const std::uint8_t>;

inline ByteView as_bytes(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

inline std::string_view as_text(ByteView bytes) {
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

constexpr std::uint64_t align_up(std::uint64_t value, std::uint64_t alignment) {
  return alignment <= 1 ? value : (value + alignment - 1) / alignment * alignment;
}

/// `size` bytes from `offset` on, or nothing if they leave `bytes`.
inline std::optional<ByteView> slice(ByteView bytes, std::uint64_t offset, std::uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) return std::nullopt;
  return bytes.subspan(offset, size);
}

/// The value at `offset`, or nothing if it leaves `bytes`.
template <class T>
std::optional<T> load(ByteView bytes, std::uint64_t offset) {
  static_assert(std::is_trivially_copyable_v<T>);
  const auto part = slice(bytes, offset, sizeof(T));
  if (!part) return std::nullopt;
  T value;
  std::memcpy(&value, part->data(), sizeof(T));
  return value;
}

/// Overwrites a value that is known to lie inside `bytes`.
template <class T>
void store(std::span<std::uint8_t> bytes, std::uint64_t offset, const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  assert(slice(bytes, offset, sizeof(T)));
  std::memcpy(bytes.data() + offset, &value, sizeof(T));
}

template <class T>
void append(Bytes& bytes, const T& value) {
  bytes.resize(bytes.size() + sizeof(T));
  store(bytes, bytes.size() - sizeof(T), value);
}

inline void append_bytes(Bytes& bytes, ByteView more) {
  bytes.insert(bytes.end(), more.begin(), more.end());
}

/// The NUL-terminated text at `offset`, or nothing if it does not end inside `bytes`.
inline std::optional<std::string_view> load_string(ByteView bytes, std::uint64_t offset) {
  const std::string_view text = as_text(bytes);
  const std::size_t end = text.find('\0', offset);
  if (end == std::string_view::npos) return std::nullopt;
  return text.substr(offset, end - offset);
}

}  // namespace ffmafix
