#pragma once

#include <optional>

#include "rewriter/isa/arch.hpp"
#include "rewriter/isa/opcode.hpp"
#include "rewriter/isa/registers.hpp"
#include "rewriter/isa/word.hpp"

namespace ffmafix::isa {

/// How an instruction is timed, on the architecture that it was decoded for.
enum class Unit : std::uint8_t {
  control,    ///< branches, calls, barriers, waits and all else that no code may be moved across
  fp32,       ///< FFMA, FMUL, FADD
  imad,       ///< the FP32 pipe's integer work with one result register: IMAD (not .WIDE, .HI), IDP
  alu,        ///< LOP3, SEL, FSEL, FSETP, ISETP, PRMT, MOV, IADD3, SHF, LEA, FMNMX, IMNMX, PLOP3
  fixed,      ///< any other fixed latency of at most 16 cycles: IMAD.WIDE, FP16, CS2R, VOTE, NOP
  uniform,    ///< the uniform datapath, with a fixed latency
  fp64,       ///< with or without scoreboards, by architecture
  tensor,     ///< HMMA, IMMA, DMMA, BMMA, QMMA; with or without scoreboards
  warpgroup,  ///< HGMMA and its kin, which run until WARPGROUP.DEPBAR
  variable,   ///< reads and writes registers after issue: memory, texture, MUFU, SHFL, S2R, ...
};

/// Where an instruction runs. The distance that two instructions need depends on their pipes.
enum class Pipe : std::uint8_t {
  fp32,
  imad,
  imad_wide,
  alu,
  fp16,
  fp16_mma,  ///< HFMA2.MMA, which runs beside FP64
  fp64,
  tensor,
  warpgroup,
  vote,
  uniform,
  uniform_move,  ///< UMOV, ULDC and VOTEU, whose results come early
  to_uniform,    ///< R2UR
  shared_memory,
  global_memory,
  constant_memory,
  texture,
  special_function,  ///< MUFU and the conversions
  special_register,  ///< S2R and S2UR
  barrier,           ///< BAR and MEMBAR
  branch,
  nop,
  other,
};

constexpr bool is_arithmetic(Pipe pipe) { return pipe < Pipe::shared_memory; }

/// What an instruction reads and writes, with every register of a wide or implicit operand. A call
/// or a return has only the operands that it names; calling conventions belong to the analysis.
struct Effects {
  Opcode opcode = Opcode::nop;
  Unit unit = Unit::control;
  Pipe pipe = Pipe::other;
  bool writes_partly = false;  ///< may leave an old value although the guard holds
  RegisterSet reads;           ///< the guard included
  RegisterSet writes;          ///< all that it may write

  /// Those of `writes` whose old value is lost whenever the guard holds.
  RegisterSet kills() const { return writes_partly ? RegisterSet{} : writes; }
};

/// Nothing if the tables lack the opcode, or a modifier that decides an operand's width.
std::optional<Effects> decode_effects(Arch arch, Word word);
/// The same in place, which spares a copy. False in place of nothing.
[[nodiscard]] bool decode_effects(Arch arch, Word word, Effects& effects);

}  // namespace ffmafix::isa
