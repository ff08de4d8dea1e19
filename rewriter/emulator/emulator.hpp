#pragma once

#include <string>
#include <vector>

#include "rewriter/emulator/launch.hpp"

namespace ffmafix::emulator {

/// Whether the emulated card's FFMA works. A defective one flips bit 20 of every result.
enum class Ffma { sound, defective };

/// A use of a register that the code's stall counts and scoreboards do not make safe. The emulator
/// goes on with the right value; a card might not.
struct Hazard {
  std::string function;
  std::uint32_t offset = 0;
  std::string text;
};

struct Run {
  std::vector<Argument> arguments;  ///< with each buffer as the kernel left it
  std::vector<Hazard> hazards;      ///< at most one for each instruction
  std::string printed;              ///< by printf
  std::uint64_t instructions = 0;   ///< issued, each for a whole warp or a part of one
  std::uint64_t ffma = 0;           ///< executed, by single threads
};

struct Contents {
  std::string architecture;  ///< "sm_90a"
  bool can_run = false;      ///< whether we emulate that architecture
  std::vector<std::string> kernels;
};

Result<Contents> contents_of(ByteView cubin);

/// Runs a kernel to its end, block after block. Deterministic. Fails on what would stop it on a
/// card, such as a bad address, on a deadlock, and on reaching an instruction that we lack.
Result<Run> emulate(ByteView cubin, const Launch& launch, Ffma ffma = Ffma::sound);

}  // namespace ffmafix::emulator
