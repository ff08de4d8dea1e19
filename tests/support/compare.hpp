#pragma once

#include <span>
#include <string>

namespace ffmafix::test {

/// Says how many values differ in their bits and shows the first; empty if none does.
std::string bit_differences(std::span<const float> expected, std::span<const float> actual);

/// As above, for values further apart than `tolerance` times the expected one. NaN never passes.
std::string differences_beyond(double tolerance, std::span<const float> expected,
                               std::span<const float> actual);

}  // namespace ffmafix::test
