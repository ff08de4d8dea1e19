#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include "rewriter/isa/arch.hpp"
#include "rewriter/isa/instruction.hpp"
#include "rewriter/isa/word.hpp"

namespace ffmafix::isa {

/// The text for a branch target, from its offset in the section.
using TargetNamer = std::function<std::string(std::int64_t)>;

/// nvdisasm's text for the word at `offset`: `@P0 FFMA R4, R2, R3, -R4 ;`. A target is a number
/// unless `name_target` is given. A word that the tables lack prints as `.word LOW HIGH ;`.
std::string print(Arch arch, Word word, std::int64_t offset = 0,
                  const TargetNamer& name_target = {});

/// The control bits, which nvdisasm hides, as `[B0-2---:R-:W3:Y:S04]`: the scoreboards waited for,
/// the read and the write scoreboard, the yield flag and the stall.
std::string print_control(Word word);

/// The members in runs: `R2-5 R8 UR4 P0`.
std::string print(const RegisterSet& registers);

}  // namespace ffmafix::isa
