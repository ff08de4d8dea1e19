#include "tests/support/compare.hpp"

#include <bit>
#include <cmath>
#include <cstdint>

#include <fmt/core.h>

namespace ffmafix::test {
namespace {

std::uint32_t bits(float value) { return std::bit_cast<std::uint32_t>(value); }

template <class Agree>
std::string differences(std::span<const float> expected, std::span<const float> actual,
                        Agree agree) {
  if (expected.size() != actual.size()) return "the sizes differ";
  std::size_t count = 0, first = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    if (!agree(expected[i], actual[i]) && count++ == 0) first = i;
  }
  if (count == 0) return {};
  return fmt::format("{} values differ; [{}] is {} ({:08x}), not {} ({:08x})", count, first,
                     actual[first], bits(actual[first]), expected[first], bits(expected[first]));
}

}  // namespace

std::string bit_differences(std::span<const float> expected, std::span<const float> actual) {
  return differences(expected, actual, [](float a, float b) { return bits(a) == bits(b); });
}

std::string differences_beyond(double tolerance, std::span<const float> expected,
                               std::span<const float> actual) {
  return differences(expected, actual, [&](double a, double b) {
    return std::abs(a - b) <= tolerance * std::abs(a);
  });
}

}  // namespace ffmafix::test
