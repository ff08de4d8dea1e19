#pragma once

#include "rewriter/check/machine.hpp"

namespace ffmafix::check {

/// What an instruction gives the registers that it writes, where its guard holds.
class Results {
 public:
  struct Result {
    Slot slot;
    Value value;
  };

  /// Ignores RZ and PT.
  void add(Slot slot, Value value) {
    constexpr isa::RegisterSet kAll = isa::RegisterSet::everything();
    if (kAll.contains_place(slot)) items_[size_++] = {slot, value};
  }
  const Result* begin() const { return items_.data(); }
  const Result* end() const { return items_.data() + size_; }
  unsigned size() const { return size_; }

 private:
  std::array<Result, 2> items_{};
  unsigned size_ = 0;
};

/// For the instructions that a rewrite may insert: arithmetic, conversions, votes and shuffles.
/// Nothing unless we know what the word computes, with all its modifiers.
std::optional<Results> results_of_inserted(const Instruction& instruction, const Machine& machine,
                                           Terms& terms);

/// Likewise for the original: what works in each lane alone, and ptxas's ways to load a constant.
/// Each result is a new term.
std::optional<Results> results_of_original(const Instruction& instruction, const Machine& machine,
                                           Terms& terms);

/// Whether either of them may know a word, or other code may stand for it anyway.
bool may_be_modelled(isa::Word word);

}  // namespace ffmafix::check
