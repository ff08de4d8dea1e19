#include <cmath>
#include <limits>

#include <fmt/core.h>

#include "rewriter/emulator/launch.hpp"

namespace ffmafix::emulator {
namespace {

/// Calls `visit` with a zero of the C++ type for `type`.
template <class Visit>
auto with_type(Type type, Visit visit) {
  switch (type) {
    case Type::f32: return visit(float{});
    case Type::f64: return visit(double{});
    case Type::i8: return visit(std::int8_t{});
    case Type::u8: return visit(std::uint8_t{});
    case Type::i16: return visit(std::int16_t{});
    case Type::u16: return visit(std::uint16_t{});
    case Type::i32: return visit(std::int32_t{});
    case Type::u32: return visit(std::uint32_t{});
    case Type::i64: return visit(std::int64_t{});
    default: return visit(std::uint64_t{});
  }
}

}  // namespace

std::size_t size_of(Type type) {
  return with_type(type, []<class T>(T) { return sizeof(T); });
}

long double Argument::element(std::size_t index) const {
  return with_type(type,
                   [&]<class T>(T) -> long double { return *load<T>(data, index * sizeof(T)); });
}

std::string Argument::element_text(std::size_t index) const {
  return with_type(
      type, [&]<class T>(T) { return fmt::format("{}", *load<T>(data, index * sizeof(T))); });
}

bool Argument::append_element(long double value) {
  return with_type(type, [&]<class T>(T) {
    using Limits = std::numeric_limits<T>;
    const bool fits = Limits::is_integer ? value >= Limits::lowest() && value <= Limits::max() &&
                                               value == std::floor(value)
                                         : !std::isfinite(value) || std::isfinite(T(value));
    if (fits) append(data, T(value));
    return fits;
  });
}

}  // namespace ffmafix::emulator
