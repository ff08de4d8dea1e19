#include "rewriter/rules/registry.hpp"

#include "rewriter/rules/dp4a/dp4a.hpp"
#include "rewriter/rules/ffma/ffma.hpp"

namespace ffmafix {
namespace {

constexpr PtxOperation kPtxFfma[] = {{"fma", "f32"}, {"fma", "f32x2"}, {"mad", "f32"}};
constexpr PtxOperation kPtxDp4a[] = {{"dp4a", "s32"}, {"dp4a", "u32"}};

constexpr RuleRow kRuleRows[] = {
    {.rule = Rule::ffma,
     .name = "ffma",
     .instruction = "FFMA",
     .matches = isa::is_ffma,
     .replace = rules::replace_ffmas,
     .ptx = kPtxFfma,
     .original = {"ffma", "FFMA", "fma.rn.f32 X, X, %a, %b;"},
     // With a rounding named, the compiler may not fuse the two.
     .replacement = {"fmul_fadd", "FMUL+FADD", "mul.rn.f32 X, X, %a; add.rn.f32 X, X, %b;"},
     .replacement_cost = 1},
    {.rule = Rule::dp4a,
     .name = "dp4a",
     .instruction = "DP4A",
     .matches = isa::is_dp4a,
     .replace = rules::replace_dp4as,
     .ptx = kPtxDp4a,
     .original = {"dp4a", "DP4A", "dp4a.s32.s32 X, X, %a, X;"},
     .replacement = {"dp2a", "DP2A", "dp2a.lo.s32.s32 X, X, %a, X;"},
     .replacement_cost = 4},  // two PRMT and two DP2A
};

static_assert(
    [] {
      std::size_t index = 0;
      for (const RuleRow& row : kRuleRows) {
        if (row.rule != Rule(index++)) return false;
      }
      return index == kRuleCount;
    }(),
    "each rule has one row, in the order of the enum");

}  // namespace

std::span<const RuleRow, kRuleCount> all_rules() { return kRuleRows; }

RuleCounts count_by_rule(ByteView code) {
  RuleCounts counts;
  for (std::size_t at = 0; const auto word = load<isa::Word>(code, at); at += isa::kWordBytes) {
    for (const RuleRow& row : kRuleRows) counts[row.rule] += row.matches(*word) ? 1 : 0;
  }
  return counts;
}

const RuleRow* first_found(const RuleCounts& counts, Rules rules) {
  for (const RuleRow& row : kRuleRows) {
    if (rules.has(row.rule) && counts[row.rule] != 0) return &row;
  }
  return nullptr;
}

std::vector<std::string> names_of(Rules rules) {
  std::vector<std::string> names;
  for (const RuleRow& row : kRuleRows) {
    if (rules.has(row.rule)) names.emplace_back(row.name);
  }
  return names;
}

}  // namespace ffmafix
