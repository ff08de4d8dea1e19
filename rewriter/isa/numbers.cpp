#include "rewriter/isa/numbers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

namespace ffmafix::isa {
namespace {

struct RegisterFile {
  std::string_view prefix, none;
  std::int64_t none_number;
};

// In the order of NumberKind.
constexpr RegisterFile kFiles[] = {
    {"R", "RZ", 255}, {"UR", "URZ", 63}, {"P", "PT", 7}, {"UP", "UPT", 7}};

/// A sign, an exponent and a fraction; that of f64 is cut to the 20 bits that a word has room for.
struct FloatFormat {
  int exponent_bits, fraction_bits;

  constexpr int bias() const { return (1 << (exponent_bits - 1)) - 1; }
  constexpr std::int64_t unit() const { return std::int64_t{1} << fraction_bits; }
  constexpr std::int64_t sign() const { return unit() << exponent_bits; }
  constexpr std::int64_t infinity() const { return sign() - unit(); }

  double value(std::int64_t magnitude) const {
    const int exponent = int(magnitude / unit());
    return std::ldexp(double(magnitude % unit() + (exponent > 0 ? unit() : 0)),
                      std::max(exponent, 1) - bias() - fraction_bits);
  }
  std::int64_t nearest(double magnitude) const {
    if (magnitude == 0) return 0;
    const int exponent = std::max(std::ilogb(magnitude), 1 - bias());
    const auto scaled = std::llrint(std::ldexp(magnitude, fraction_bits - exponent));
    return std::min<std::int64_t>((exponent + bias() - 1) * unit() + scaled, infinity());
  }
};

FloatFormat format_of(NumberKind kind) {
  constexpr FloatFormat kFormats[] = {{5, 10}, {8, 7}, {8, 23}, {11, 20}};
  return kFormats[unsigned(kind) - unsigned(NumberKind::f16)];
}

/// nvdisasm ends the texts that are no plain numbers with a space.
std::string spell_float(FloatFormat format, std::int64_t bits) {
  const bool is_negative = (bits & format.sign()) != 0;
  const std::int64_t magnitude = bits & (format.sign() - 1);
  if (magnitude >= format.infinity()) {
    const bool is_quiet = (magnitude & format.unit() / 2) != 0;
    const char* name = magnitude == format.infinity() ? "INF" : is_quiet ? "QNAN" : "SNAN";
    return fmt::format("{}{} ", is_negative ? '-' : '+', name);
  }
  if (magnitude == 0) return is_negative ? "-0.0 " : "0";
  const double value = format.value(magnitude) * (is_negative ? -1 : 1);
  return std::abs(value) >= 1e9 ? fmt::format("{:.20e}", value) : fmt::format("{:.20g}", value);
}

bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

template <class T, class... Base>
std::optional<T> take_digits(std::string_view& text, Base... base) {
  if (text.empty() || text.front() == '-') return std::nullopt;
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  if (error != std::errc{}) return std::nullopt;
  text.remove_prefix(end - text.data());
  return value;
}

std::optional<std::int64_t> take_float(FloatFormat format, std::string_view& text) {
  const std::int64_t sign = take_prefix(text, "-") ? format.sign() : 0;
  take_prefix(text, "+");
  if (take_prefix(text, "INF")) return sign | format.infinity();
  if (take_prefix(text, "QNAN")) return sign | format.infinity() | format.unit() / 2;
  if (take_prefix(text, "SNAN")) return sign | format.infinity() | 1;
  const std::optional<double> magnitude = take_digits<double>(text);
  if (!magnitude || !std::isfinite(*magnitude)) return std::nullopt;
  return sign | format.nearest(*magnitude);
}

std::optional<std::int64_t> take_integer(std::string_view& text) {
  const bool is_negative = take_prefix(text, "-");
  if (!take_prefix(text, "0x")) return std::nullopt;
  const std::optional<std::uint64_t> magnitude = take_digits<std::uint64_t>(text, 16);
  if (!magnitude) return std::nullopt;
  return std::int64_t(is_negative ? -*magnitude : *magnitude);
}

std::optional<std::int64_t> take_register(const RegisterFile& file, std::string_view& text) {
  if (take_prefix(text, file.none)) return file.none_number;
  if (!take_prefix(text, file.prefix)) return std::nullopt;
  const std::optional<std::int64_t> number = take_digits<std::int64_t>(text, 10);
  return number < file.none_number ? number : std::nullopt;
}

}  // namespace

std::string spell_number(NumberKind kind, std::int64_t value) {
  if (kind >= NumberKind::f16) return spell_float(format_of(kind), value);
  if (kind > NumberKind::uniform_pred) return fmt::format("{:#x}", value);
  const RegisterFile& file = kFiles[unsigned(kind)];
  if (value >= file.none_number) return std::string(file.none);
  return std::string(file.prefix) + std::to_string(value);
}

std::optional<std::int64_t> take_number(NumberKind kind, std::string_view& text) {
  if (kind >= NumberKind::f16) return take_float(format_of(kind), text);
  if (kind > NumberKind::uniform_pred) return take_integer(text);
  return take_register(kFiles[unsigned(kind)], text);
}

}  // namespace ffmafix::isa
