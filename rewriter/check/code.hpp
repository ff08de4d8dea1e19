#pragma once

#include <string>
#include <vector>

#include "rewriter/check/file.hpp"
#include "rewriter/isa/decode.hpp"
#include "rewriter/isa/flow.hpp"

namespace ffmafix::check {

/// An instruction's number in its section.
using Index = std::uint32_t;
inline constexpr Index kNowhere = ~Index{0};

constexpr std::uint32_t offset_of(Index index) { return index * isa::kWordBytes; }

struct Instruction {
  isa::Word word = 0;
  isa::Effects effects;
  isa::Flow flow = isa::Flow::next;
  bool finishes_late = false;    ///< it has a scoreboard, or could have one
  Index target = kNowhere;       ///< what it names relative to itself, if that is an instruction
  std::uint32_t relocation = 0;  ///< as Declaration numbers them; 0 for none
};

/// One code section, decoded.
struct Code {
  isa::Arch arch;
  const Declaration& declared;
  std::vector<Instruction> instructions;

  const Instruction& operator[](Index index) const { return instructions[index]; }
  Index size() const { return Index(instructions.size()); }
  /// kNowhere unless an instruction starts at `offset`.
  Index index_at(std::uint64_t offset) const;
  /// "`FADD R4, R9, R4` at 0x130"
  std::string describe(Index index) const;
  bool is_plain_jump(Index index) const;
};

/// Whether an instruction finishes late even without a scoreboard.
bool takes_scoreboard(isa::Arch arch, const Instruction& instruction);

/// Fails on a word that is no known instruction.
Result<Code> decode_section(isa::Arch arch, const File& file, std::uint32_t section);

inline constexpr isa::Field kWholeGuard{12, 4};  // with its negation

/// Whether a branch, call, return or exit is taken wherever its guard holds.
inline bool is_decided_by_guard(isa::Word word) {
  return isa::is_unconditional(kWholeGuard.set(word, isa::number(isa::Pred::always)));
}

/// A word without its control bits.
constexpr isa::Word without_control(isa::Word word) { return isa::kControl.set(word, 0); }

/// The constant that a MOV loads, or an instruction that ptxas uses as one.
std::optional<std::uint32_t> loaded_constant(const Instruction& instruction);

/// An LDL or an STL at a register plus an offset.
inline constexpr isa::Field kLocalOffset{40, 24};
inline constexpr unsigned kLoadLocal = 0x983, kStoreLocal = 0x387;
bool is_local_access(isa::Word word);

/// What an unguarded IADD3 or VIADD of an immediate adds to the stack pointer.
std::optional<std::int32_t> stack_pointer_step(const Instruction& instruction);

}  // namespace ffmafix::check
