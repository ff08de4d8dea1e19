#pragma once

#include <map>
#include <vector>

#include "rewriter/isa/arch.hpp"
#include "rewriter/isa/word.hpp"
#include "rewriter/support/bytes.hpp"

namespace ffmafix::isa {

/// Keeps one word of each kind: words are alike if only their registers' numbers and their
/// immediates differ, apart from the values that nvdisasm treats specially.
class WordKinds {
 public:
  void add_cubin(ByteView bytes);
  std::vector<Word> words(Arch arch) const;

 private:
  void add(Arch arch, Word word);

  std::map<Arch, std::map<Word, Word>> by_kind_;
};

/// Seeded words of each form in the table, with valid modifiers and any registers.
std::vector<Word> words_of_every_form(Arch arch, unsigned per_form);

/// Seeded words of each opcode, made without the table: most are illegal.
std::vector<Word> words_of_every_opcode(Arch arch, unsigned per_opcode);

}  // namespace ffmafix::isa
