#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "rewriter/isa/decode.hpp"
#include "rewriter/isa/flow.hpp"

namespace ffmafix::ir {

/// The name of a block. Passes move code freely, since nothing in a function holds an offset.
enum class Label : std::uint32_t {};

/// An instruction of the original code, by its index there.
enum class Origin : std::uint32_t {};

constexpr std::uint32_t input_offset(Origin origin) {
  return static_cast<std::uint32_t>(origin) * isa::kWordBytes;
}

struct Instruction {
  isa::Word word = 0;
  isa::Effects effects;
  isa::Flow flow = isa::Flow::next;
  /// Where a branch or call goes, or the code offset that a MOV loads.
  std::optional<Label> target;
  /// The original instruction that this one is, or whose result it gives.
  std::optional<Origin> origin;
  /// The original instruction whose relocation applies to this one's constant or immediate.
  std::optional<Origin> relocated_as;
};

/// Only the last instruction transfers control, and only the first is entered.
struct Block {
  Label label{};
  std::vector<Instruction> instructions;
  /// The targets of a closing BRX.
  std::vector<Label> table;
};

struct Resources {
  unsigned register_count = 0;
  unsigned register_cap = 255;      ///< from -maxrregcount, __maxnreg__ or the launch bounds
  unsigned max_threads = 1024;      ///< in a block, from the launch bounds
  unsigned added_stack = 0;         ///< bytes that spills take below the original frames
  bool has_shared_scratch = false;  ///< shared memory that ptxas may spill to
};

enum class Linkage : std::uint8_t {
  kernel,
  exported,  ///< a function that other units may call, so it follows the standard convention
  internal,  ///< a function whose callers may rely on any register that it leaves alone
};

/// One code section: a kernel or a function, with the subroutines that it holds.
struct Function {
  std::string name;
  isa::Arch arch{};
  Linkage linkage = Linkage::kernel;
  Resources resources;
  /// Built with -G, where even a division is spread over calls, or with -O0, where each negation is
  /// an instruction of its own.
  bool unoptimised = false;
  /// Built with ptxas's --sanitize, whose checks take the address of the access that they report.
  bool sanitized = false;
  std::uint32_t original_instructions = 0;
  /// In the order of the code; the first is the entry.
  std::vector<Block> blocks;
  /// The subroutines that have a symbol, and its name.
  std::map<Label, std::string> subroutines;
  /// Function pointers are offsets that nothing marks, so each of these must lead to its label.
  std::map<std::uint32_t, Label> pinned;
  std::uint32_t next_label = 0;

  Label new_label() { return Label{next_label++}; }
};

/// An instruction for a word that the translator has encoded itself.
Instruction make_instruction(isa::Arch arch, isa::Word word);

/// Whether control can reach the next block from the end of this one, after any call.
bool falls_through(const Block& block);

/// The index of the block with the branch to itself that closes every section, else the count.
std::size_t closing_block(const Function& function);

/// One more than the highest general register that the code names.
unsigned register_extent(const Function& function);

/// The general registers that the function can use without raising its count.
isa::RegisterSet counted_registers(const Function& function);

/// The register count that a USETMAXREG puts in force.
inline std::optional<unsigned> register_count_set_by(const Instruction& instruction) {
  constexpr isa::Field kCount{32, 10};
  if (instruction.effects.opcode != isa::Opcode::usetmaxreg) return std::nullopt;
  return kCount.get(instruction.word);
}

bool sets_register_count(const Function& function);

/// The hardware keeps two registers above those that code may name.
inline constexpr unsigned kReservedRegisters = 2;

}  // namespace ffmafix::ir
