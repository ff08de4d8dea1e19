#include "rewriter/ir/lift.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "rewriter/cubin/target.hpp"
#include "rewriter/ir/code_addresses.hpp"
#include "rewriter/isa/encode.hpp"
#include "rewriter/isa/latency.hpp"
#include "rewriter/support/toolkits.hpp"

namespace ffmafix::ir {
namespace {

using isa::Flow;
using isa::kWordBytes;

/// Far above any real kernel, and low enough that no offset overflows as the code grows.
constexpr std::size_t kMaxInstructions = 1 << 21;

/// The code as one list, in which a label is the index of an instruction.
class Lifter {
 public:
  Lifter(const Module& module, const CodeSection& code) : module_(module), code_(code) {}

  Result<Function> run() {
    const cubin::Section& section = module_.file.sections[code_.index];
    const std::size_t count = section.data.size() / kWordBytes;
    if (count > kMaxInstructions) {
      return fail(fmt::format("it has over {} instructions", kMaxInstructions), "split the kernel");
    }
    function_ = {.name = std::string(cubin::function_name(section)),
                 .arch = module_.arch,
                 .linkage = code_.linkage,
                 .resources = code_.resources,
                 .unoptimised = module_.unoptimised,
                 .sanitized = module_.sanitized,
                 .original_instructions = std::uint32_t(count),
                 .next_label = std::uint32_t(count)};
    starts_block_.assign(count + 1, false);
    FFMAFIX_CHECK(decode(section.data));
    function_.unoptimised |= stalls_in_full();
    FFMAFIX_CHECK(find_subroutines());
    FFMAFIX_CHECK(read_branch_tables());
    FFMAFIX_CHECK(mark_relocated());
    for (std::uint32_t i = 0; i < count; ++i) {
      if (list_[i].flow != Flow::next) FFMAFIX_CHECK(link(i));
    }
    form_blocks(pin_subroutines());
    FFMAFIX_CHECK(label_code_addresses(function_));
    return std::move(function_);
  }

 private:
  Status decode(ByteView bytes) {
    list_.reserve(bytes.size() / kWordBytes);
    for (std::uint32_t pc = 0; const auto word = load<isa::Word>(bytes, pc); pc += kWordBytes) {
      const auto origin = Origin(list_.size());
      Instruction& instruction = list_.emplace_back();
      instruction.word = *word;
      instruction.flow = isa::flow_of(module_.arch, *word);
      instruction.origin = origin;
      if (!isa::decode_effects(module_.arch, *word, instruction.effects) ||
          instruction.flow == Flow::unsupported) {
        return fail_at(pc,
                       fmt::format("instruction {:016x} {:016x} is not one that ffmafix knows",
                                   std::uint64_t(*word), std::uint64_t(*word >> 64)),
                       remedy_for_unknown("kernel"));
      }
    }
    return {};
  }

  /// Nothing but its stalls tells code from `-Xptxas -O0`: each is the longest, or a drain.
  bool stalls_in_full() const {
    return std::ranges::all_of(list_, [](const Instruction& instruction) {
      return instruction.effects.unit != isa::Unit::fp32 ||
             isa::stall_of(instruction.word) == isa::kMaxStall;
    });
  }

  /// Starts a block at `offset`, which the code or table at `user` names.
  Result<Label> label_at(std::int64_t offset, std::uint32_t user) {
    if (offset < 0 || offset % kWordBytes != 0 || offset / kWordBytes >= std::ssize(list_)) {
      return fail_at(user, fmt::format("it names offset {:#x}, which is no instruction", offset),
                     "build or copy the file again");
    }
    starts_block_[offset / kWordBytes] = true;
    return Label(offset / kWordBytes);
  }

  Status find_subroutines() {
    for (const std::uint32_t index : code_.symbols) {
      const cubin::Symbol& symbol = module_.symbols[index];
      if (symbol.type != STT_FUNC || symbol.value == 0) continue;
      FFMAFIX_TRY(const Label label, label_at(std::int64_t(symbol.value), 0));
      function_.subroutines[label] = symbol.name;
    }
    return {};
  }

  Status read_branch_tables() {
    FFMAFIX_TRY(const auto tables, branch_tables(module_, code_));
    for (const cubin::BranchTable& table : tables) {
      if (std::ranges::count(table.targets, 0U) != 0) {
        return fail_at(
            table.branch,
            "the targets of this indirect branch are blank, as CUDA 11.8 leaves them for sm_90",
            "compile this file with a later toolkit");
      }
      std::vector<Label>& labels = tables_[table.branch];
      for (const std::uint32_t target : table.targets) {
        FFMAFIX_TRY(labels.emplace_back(), label_at(target, table.branch));
      }
    }
    return {};
  }

  Status mark_relocated() {
    for (const std::uint32_t table : code_.relocation_tables) {
      FFMAFIX_TRY(const auto relocations, cubin::read_relocations(module_.file.sections[table]));
      for (const cubin::Relocation& relocation : relocations) {
        if (relocation.offset / kWordBytes >= list_.size()) {
          return cubin::damaged("a relocation lies outside its code");
        }
        Instruction& instruction = list_[relocation.offset / kWordBytes];
        instruction.relocated_as = instruction.origin;
      }
    }
    return {};
  }

  /// ptxas also uses CALL.REL as a plain jump. A true call goes to a symbol, or directly follows
  /// the instruction that provides its return address.
  bool is_true_call(std::uint32_t index) const {
    const Label target = *list_[index].target;
    if (target == Label{0} || function_.subroutines.contains(target)) return true;
    if (index == 0) return false;
    const Instruction& before = list_[index - 1];
    return before.flow == Flow::own_address ||
           (isa::is_unguarded(list_[index].word) && target != Label{index + 2} &&
            isa::moved_value(before.word) == isa::Source::immediate((index + 1) * kWordBytes));
  }

  Status link(std::uint32_t index) {
    Instruction& instruction = list_[index];
    const std::uint32_t pc = index * kWordBytes;
    if (isa::ends_block(instruction.flow)) starts_block_[index + 1] = true;
    if (instruction.flow == Flow::jump_table && !tables_.contains(pc)) {
      return fail_at(pc, "no attribute lists the targets of this indirect branch",
                     remedy_for_unknown("kernel"));
    }
    const auto target = isa::relative_target(module_.arch, instruction.word, pc);
    if (!target) return {};
    if (instruction.relocated_as || (isa::is_section_relative(instruction.flow) && *target != 0)) {
      return fail_at(pc, "this branch is relative to something other than its section",
                     remedy_for_unknown("kernel"));
    }
    if (isa::is_section_relative(instruction.flow)) return {};
    FFMAFIX_TRY(instruction.target, label_at(*target, pc));
    if (instruction.flow == Flow::call && !is_true_call(index)) instruction.flow = Flow::jump;
    return {};
  }

  bool is_plain_jump(std::uint32_t index) const {
    return list_[index].flow == Flow::jump && isa::is_unconditional(list_[index].word);
  }

  /// Pins the subroutines that a pointer may name. Returns the length of the landing area that an
  /// earlier rewrite left for them, whose pins are taken over and whose code is dropped.
  std::uint32_t pin_subroutines() {
    const auto calls_pointer = [](const Instruction& i) { return i.flow == Flow::call_pointer; };
    if (std::none_of(list_.begin(), list_.end(), calls_pointer)) return 0;
    const std::uint32_t landing = is_plain_jump(0) ? unsigned(*list_[0].target) : 0;
    for (std::uint32_t i = 1; i < landing; ++i) {
      if (is_plain_jump(i) && function_.subroutines.contains(*list_[i].target)) {
        function_.pinned[i * kWordBytes] = *list_[i].target;
      } else if (list_[i].word != isa::nop()) {
        function_.pinned.clear();
        break;
      }
    }
    if (!function_.pinned.empty()) return landing;
    for (const auto& [label, name] : function_.subroutines) {
      function_.pinned[unsigned(label) * kWordBytes] = label;
    }
    return 0;
  }

  void form_blocks(std::uint32_t first) {
    function_.blocks.reserve(1 + std::count(starts_block_.begin(), starts_block_.end(), true));
    for (std::uint32_t start = first, end = first; start < list_.size(); start = end) {
      do {
        ++end;
      } while (end < list_.size() && !starts_block_[end]);
      Block& block = function_.blocks.emplace_back(
          Block{Label{start}, {list_.begin() + start, list_.begin() + end}});
      if (list_[end - 1].flow == Flow::jump_table) block.table = tables_[(end - 1) * kWordBytes];
    }
  }

  const Module& module_;
  const CodeSection& code_;
  Function function_;
  std::vector<Instruction> list_;
  std::vector<bool> starts_block_;
  std::map<std::uint32_t, std::vector<Label>> tables_;  // by the offset of their BRX
};

}  // namespace

Result<Function> lift(const Module& module, const CodeSection& code) {
  return Lifter(module, code).run();
}

}  // namespace ffmafix::ir
