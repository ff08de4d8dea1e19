#include "rewriter/isa/flow.hpp"

#include "rewriter/isa/target_facts.hpp"

namespace ffmafix::isa {
namespace {

/// In rising order: `flow_of` takes the first and the last for a range.
enum Operation : unsigned {
  kCallAbsolute = 0x143,
  kCallRelative = 0x144,
  kBssy = 0x145,
  kBranch = 0x147,
  kWarpSync = 0x148,
  kBranchIndirect = 0x149,
  kJump = 0x14a,
  kJumpIndirect = 0x14c,
  kExit = 0x14d,
  kLoadPc = 0x14e,
  kReturnFromTrap = 0x14f,
  kReturn = 0x150,
  kMoveToReturnPc = 0x152,
  kMoveFromReturnPc = 0x153,
  kMoveWideToReturnPc = 0x154,
  kBranchUniform = 0x158,
  kJumpUniform = 0x159,
  kBreakpoint = 0x15c,
};

constexpr unsigned kRegisterForm = 1, kImmediateForm = 4;
constexpr Field kCondition{87, 4};
constexpr Field kDivergenceTest{32, 2};
constexpr Field kReturnIsAbsolute{85, 1};
constexpr Field kCollective{86, 1};

constexpr Field kDistance{34, 48};      // in units of 4 bytes; on sm_90 without its low byte
constexpr Field kDistanceLow{16, 8};    // sm_90
constexpr Field kBssyDistance{34, 30};  // in units of 4 bytes
constexpr Field kLoadPcDistance{24, 58};

}  // namespace

Flow flow_of(Arch arch, Word word) {
  if (kOperation.get(word) - kCallAbsolute > kBreakpoint - kCallAbsolute) return Flow::next;
  const bool by_register = kForm.get(word) == kRegisterForm;
  const bool by_immediate = kForm.get(word) == kImmediateForm;
  const TargetFacts& facts = facts_of(arch);
  const bool uniform = facts.has_uniform_registers && kUniformFlag.get(word) != 0;
  const auto only_if = [](bool known, Flow flow) { return known ? flow : Flow::unsupported; };
  switch (kOperation.get(word)) {
    case kCallAbsolute: return Flow::call_absolute;
    case kCallRelative:
      return by_register ? Flow::call_pointer : only_if(by_immediate && !uniform, Flow::call);
    case kBssy: return Flow::names_label;
    case kBranch: return Flow::jump;
    case kWarpSync:
      return facts.has_collective_warpsync && kCollective.get(word) ? Flow::jump : Flow::next;
    case kBranchIndirect: return only_if(!uniform, Flow::jump_table);
    case kBranchUniform: return Flow::jump_table;
    case kExit: return Flow::exit;
    case kLoadPc: return by_immediate ? Flow::names_label : Flow::own_address;
    case kReturn:
      return only_if(!uniform,
                     kReturnIsAbsolute.get(word) ? Flow::return_absolute : Flow::return_relative);
    case kBreakpoint: return Flow::trap;
    case kMoveToReturnPc: return only_if(by_register && facts.return_pc_holds_data, Flow::next);
    case kMoveFromReturnPc: return only_if(facts.return_pc_holds_data, Flow::next);
    case kMoveWideToReturnPc:
    case kJump:
    case kJumpIndirect:
    case kReturnFromTrap:
    case kJumpUniform: return Flow::unsupported;
    default: return Flow::next;
  }
}

bool is_unconditional(Word word) {
  const auto operation = kOperation.get(word);
  const bool tests_warp =
      operation == kWarpSync ||
      (operation == kBranch && (kDivergenceTest.get(word) != 0 ||
                                kForm.get(word) != kImmediateForm || kUniformFlag.get(word) != 0));
  return is_unguarded(word) && kCondition.get(word) == 7 && !tests_warp;
}

std::optional<std::int64_t> relative_target(Arch arch, Word word, std::uint32_t pc) {
  const Flow flow = flow_of(arch, word);
  if (flow != Flow::names_label && flow != Flow::jump && flow != Flow::call &&
      !is_section_relative(flow)) {
    return std::nullopt;
  }
  const std::int64_t next = std::int64_t{pc} + kWordBytes;
  if (kOperation.get(word) == kLoadPc) return next + kLoadPcDistance.get_signed(word);
  if (kOperation.get(word) == kBssy) return next + 4 * kBssyDistance.get_signed(word);
  if (!facts_of(arch).splits_branch_distance) return next + 4 * kDistance.get_signed(word);
  return next + 4 * (kDistance.get_signed(word) * 256 + std::int64_t(kDistanceLow.get(word)));
}

Word with_relative_target(Arch arch, Word word, std::uint32_t pc, std::uint32_t target) {
  const std::int64_t bytes = std::int64_t{target} - pc - kWordBytes;
  if (kOperation.get(word) == kLoadPc) return kLoadPcDistance.set_signed(word, bytes);
  const std::int64_t distance = bytes / 4;
  if (kOperation.get(word) == kBssy) return kBssyDistance.set_signed(word, distance);
  if (!facts_of(arch).splits_branch_distance) return kDistance.set_signed(word, distance);
  return kDistance.set_signed(kDistanceLow.set(word, distance & 0xff), distance >> 8);
}

}  // namespace ffmafix::isa
