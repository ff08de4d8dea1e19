#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "rewriter/isa/arch.hpp"
#include "rewriter/isa/decode.hpp"
#include "rewriter/isa/notation.hpp"

namespace ffmafix::isa {

/// A run of registers that an instruction reads or writes.
struct Use {
  bool is_write = false;
  Number first;
  Lookup count;
};

/// One register of a use that needs no lookup, laid out so that decoding it takes no branch.
struct PlainUse {
  std::uint8_t half, shift;  ///< where the number starts, in the word's two halves
  std::uint8_t none;         ///< RZ, URZ or PT, which is also the number's mask
  std::uint8_t offset;       ///< from the first register of the run
  std::uint16_t file;        ///< where its register file starts in a RegisterSet
  bool is_write;
};

/// Operands that nvdisasm leaves out when each of them would print as `text`.
struct Omission {
  std::size_t first = 0, count = 1;
  std::string_view text;
};

/// The words of one opcode that have the same operands: a block of tables/opcodes.txt.
struct Form {
  Word mask = 0, pattern = 0;  ///< a word has this form if `(word & mask) == pattern`
  Opcode opcode = Opcode::nop;
  std::string_view text;  ///< for `read_pieces`
  std::vector<Omission> omissions;
  bool has_uniform_guard = false;
  Unit unit = Unit::control;
  Pipe pipe = Pipe::other;
  std::vector<Use> uses;
  std::vector<Lookup> partial;  ///< where one is not 0, a write may leave the old value

  // The guard and `uses` again, divided for `decode_effects`.
  std::vector<PlainUse> plain_uses;
  std::vector<Use> other_uses;
};

/// An architecture's forms. Its part of the table is read on the first call, in a few milliseconds.
std::span<const Form> forms_of(Arch arch);

/// Null if nvdisasm knows no such instruction.
const Form* find_form(Arch arch, Word word);

}  // namespace ffmafix::isa
