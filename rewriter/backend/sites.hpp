#pragma once

#include <deque>

#include "rewriter/backend/allocate.hpp"
#include "rewriter/rules/fragment/plan.hpp"

namespace ffmafix::backend {

/// One copy of a fragment that many sites call.
// NOLINTNEXTLINE(bugprone-exception-escape): as for Assignment.
struct Routine {
  std::shared_ptr<const rules::Fragment> fragment;
  /// A pair for the return address comes first, and the parameters come last.
  Assignment registers;
  std::size_t parameter_count = 0;
  ir::Label entry{};
  /// The caller's instruction that gives the result. Known once the routine is written.
  std::optional<isa::Word> result;

  isa::Reg return_address() const { return isa::Reg(registers.general.front()); }
  isa::Reg parameter(std::size_t index) const {
    return isa::Reg(registers.general[registers.general.size() - parameter_count + index]);
  }
};

/// What stands in the place of one instruction.
struct Site {
  const rules::Fragment* fragment = nullptr;  ///< null if the instruction is just deleted
  Routine* routine = nullptr;                 ///< the copy that a call goes to

  /// Whether no step of this site or a later one may come before its place.
  bool runs_in_place() const {
    return routine != nullptr || (fragment != nullptr && fragment->is_pipelined());
  }
};

/// The instructions of a function that a plan covers.
class Sites {
 public:
  /// Gives each of them the effects of what will stand in its place, so that the analyses see the
  /// function as it will be. A deleted one keeps only its stall and its wait.
  Sites(ir::Function& function, const rules::Plan& plan);

  /// Null for an instruction that stays.
  Site* of(const ir::Instruction& instruction);
  bool covers(const ir::Instruction& instruction) const {
    return instruction.origin && by_origin_[unsigned(*instruction.origin)];
  }
  bool has_any(const ir::Block& block) const;

  /// Puts the code of the routine that `site` calls into its fragment.
  void inline_call(Site& site);

  std::deque<Routine> routines;

 private:
  std::vector<std::optional<Site>> by_origin_;
  std::deque<rules::Fragment> inlined_;
};

}  // namespace ffmafix::backend
