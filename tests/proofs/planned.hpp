#pragma once

#include "tests/proofs/provers.hpp"
#include "tests/rewriter/backend/sass.hpp"
#include "tests/support/skip.hpp"
#include "tests/support/text.hpp"

namespace ffmafix::test {

class Proof : public testing::Test {
 protected:
  void SetUp() override {
    static const Status found = find_provers();
    if (!found) FFMAFIX_SKIP(found.error());
  }
};

inline ir::Function function_with(std::string_view instruction) {
  return must(lift_sass("[B------:R-:W-:Y:S04] " + std::string(instruction) + "; EXIT;"));
}

/// What `plan` puts in the place of its function's first instruction, beside that instruction.
inline Listing first_replacement(const rules::Plan& plan) {
  return Listing(plan.covering(ir::Origin(0))->fragment)
      .beside(plan.function.arch, plan.function.blocks.front().instructions.front().word);
}

/// What the rules make of one instruction.
inline Listing planned(std::string_view instruction, Mode mode = Mode::exact) {
  const ir::Function function = function_with(instruction);
  rules::Plan plan(function, mode);
  for (const RuleRow& row : all_rules()) row.replace(plan);
  return first_replacement(plan);
}

}  // namespace ffmafix::test
