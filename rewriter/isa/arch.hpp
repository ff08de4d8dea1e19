#pragma once

#include <array>
#include <cstdint>
#include <optional>

namespace ffmafix::isa {

/// The instruction sets that we translate. sm_90a shares sm_90's.
enum class Arch : std::uint8_t {
  sm_70 = 70,
  sm_75 = 75,
  sm_80 = 80,
  sm_86 = 86,
  sm_89 = 89,
  sm_90 = 90
};

inline constexpr std::array kArchs = {Arch::sm_70, Arch::sm_75, Arch::sm_80,
                                      Arch::sm_86, Arch::sm_89, Arch::sm_90};

constexpr unsigned sm_number(Arch arch) { return static_cast<unsigned>(arch); }

/// Its position in `kArchs`.
constexpr unsigned index_of(Arch arch) {
  switch (arch) {
    case Arch::sm_70: return 0;
    case Arch::sm_75: return 1;
    case Arch::sm_80: return 2;
    case Arch::sm_86: return 3;
    case Arch::sm_89: return 4;
    case Arch::sm_90: break;
  }
  return 5;
}

constexpr std::optional<Arch> arch_of(unsigned sm) {
  for (const Arch arch : kArchs) {
    if (sm_number(arch) == sm) return arch;
  }
  return std::nullopt;
}

}  // namespace ffmafix::isa
