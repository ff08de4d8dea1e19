#pragma once

#include <deque>
#include <set>

#include "rewriter/analysis/sensitivity.hpp"
#include "rewriter/rules/fragment/fragment.hpp"
#include "rewriter/rules/fragment/mode.hpp"

namespace ffmafix::rules {

/// What a replacement promises of its results, from most to least.
enum class Fidelity : std::uint8_t {
  same_bits,
  bounded,  ///< a library function or a matrix product stays within its bound
  rounded_twice,
};

/// A fragment in the place of one instruction, or of a region that ends with it.
///
/// Its inputs are registers as they stand at `site` once `deleted` are gone: see `holds_until`.
/// The region or an earlier instruction must have read each, which shows that it has arrived.
struct Replacement {
  ir::Origin site;
  Fragment fragment;
  Fidelity fidelity = Fidelity::same_bits;
  /// Instructions without a scoreboard, whose values nothing that stays reads.
  std::vector<ir::Origin> deleted;
};

/// What the rules make of one freshly lifted function, and what they decide by.
class Plan {
 public:
  Plan(const ir::Function& planned, Mode planned_mode, analysis::Sensitivity sensitive_ffmas = {})
      : function(planned),
        mode(planned_mode),
        sensitive(std::move(sensitive_ffmas)),
        by_origin_(planned.original_instructions) {}

  const ir::Function& function;
  const Mode mode;
  const analysis::Sensitivity sensitive;
  /// The instructions that the rules replace, by the registry's names. No fragment should have one.
  std::set<std::string_view> avoided;

  /// None of its instructions may be covered yet.
  void add(Replacement replacement);
  /// The replacement that takes this instruction's place or deletes it, or null.
  const Replacement* covering(ir::Origin origin) const { return by_origin_[unsigned(origin)]; }
  bool empty() const { return replacements_.empty(); }

 private:
  std::deque<Replacement> replacements_;
  std::vector<const Replacement*> by_origin_;
};

/// Whether `registers`, as instruction `from` of `block` finds them, are the same at `until`.
bool holds_until(const ir::Block& block, const isa::RegisterSet& registers, ir::Origin from,
                 ir::Origin until, std::span<const ir::Origin> deleted);

/// A source of `instruction`, as a fragment's input.
inline Value input_of(const ir::Instruction& instruction, const isa::Source& source) {
  Value value = source;
  value.relocated = instruction.relocated_as && !source.is_reg();
  return value;
}

inline Predicate guard_of(const ir::Instruction& instruction) {
  return {isa::guard_of(instruction.word)};
}

}  // namespace ffmafix::rules
