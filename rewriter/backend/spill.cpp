#include "rewriter/backend/spill.hpp"

#include <algorithm>

#include "rewriter/backend/reuse.hpp"
#include "rewriter/backend/stack_base.hpp"
#include "rewriter/isa/encode.hpp"
#include "rewriter/isa/latency.hpp"
#include "rewriter/isa/target_facts.hpp"
#include "rewriter/support/bytes.hpp"

namespace ffmafix::backend {
namespace {

using isa::Reg;
using isa::RegisterSet;

constexpr unsigned kSlotBytes = 4, kStackAlignment = 16;

/// An access at a fixed distance from R1 can be adjusted while R1 is lowered; no other use can.
bool needs_stack_pointer_back(const ir::Instruction& instruction) {
  const isa::Effects& effects = instruction.effects;
  if (effects.writes.contains(Reg::stack_pointer)) return true;
  if (!effects.reads.contains(Reg::stack_pointer)) return false;
  constexpr std::int32_t kFarFromOverflow = 1 << 22;
  const auto access = isa::decode_local_access(instruction.word);
  return !access || access->base != Reg::stack_pointer || access->offset >= kFarFromOverflow ||
         (number(access->data) <= 1 && number(access->data) + std::max(access->words, 1U) > 1);
}

/// Whether one of the last instructions reads R1 with a long fixed latency, as R2UR does.
bool reads_stack_pointer_slowly(std::span<const ir::Instruction> before) {
  const auto recent = before.last(std::min<std::size_t>(before.size(), isa::kToOtherUnitLatency));
  return std::any_of(recent.begin(), recent.end(), [](const ir::Instruction& instruction) {
    const isa::Effects& effects = instruction.effects;
    return !isa::is_simple(effects.unit) && effects.unit != isa::Unit::variable &&
           effects.reads.contains(Reg::stack_pointer);
  });
}

/// Lets `scoreboard` cover each late access to `registers` that no scoreboard covers.
void cover_late_accesses(ir::Function& function, const RegisterSet& registers,
                         unsigned scoreboard) {
  for (ir::Block& block : function.blocks) {
    for (ir::Instruction& instruction : block.instructions) {
      isa::Word& word = instruction.word;
      const isa::Effects& effects = instruction.effects;
      const bool takes_scoreboards =
          effects.unit == isa::Unit::variable ||
          (effects.unit == isa::Unit::fp64 && isa::facts_of(function.arch).fp64_has_scoreboards);
      if (!takes_scoreboards || isa::drains(word) ||
          isa::kWriteBarrier.get(word) != isa::kNoBarrier)
        continue;
      if (effects.writes.intersects(registers)) {
        word = isa::kWriteBarrier.set(word, scoreboard);
      } else if (effects.reads.intersects(registers) &&
                 isa::kReadBarrier.get(word) == isa::kNoBarrier) {
        word = isa::kReadBarrier.set(word, scoreboard);
      } else {
        continue;
      }
      // A wait in the very next cycle would not see it.
      if (isa::kStall.get(word) == 1) word = isa::with_stall(word, isa::kScoreboardLatency);
    }
  }
}

}  // namespace

void add_pinned(std::vector<ir::Instruction>& code, isa::Arch arch, isa::Word word, unsigned stall,
                unsigned wait) {
  ir::Instruction& added = code.emplace_back(ir::make_instruction(arch, word));
  added.word = isa::waiting_for(isa::with_stall(word, stall, added.effects.pipe), wait);
}

SpillArea::SpillArea(const ir::Function& function, const Sites& sites) : arch_(function.arch) {
  const bool compiled = has_stack_pointer(function, sites);
  if (!compiled) base_ = choose_stack_base(function);
  if (compiled || base_) spillable_ = RegisterSet::all_general();
  // A wait on a scoreboard that a global load shares can take hundreds of cycles.
  std::array<unsigned, isa::kNoBarrier + 1> cost{};
  for (const ir::Block& block : function.blocks) {
    for (const ir::Instruction& instruction : block.instructions) {
      const isa::Effects& effects = instruction.effects;
      using enum isa::Opcode;
      const bool loads_global = isa::is_one_of(effects.opcode, {ldg, ldgsts, ldgdepbar, ldgmc});
      cost[isa::kWriteBarrier.get(instruction.word)] += loads_global ? 64 : 1;
      ++cost[isa::kReadBarrier.get(instruction.word)];
      if (effects.unit == isa::Unit::warpgroup) spillable_ -= effects.reads | effects.writes;
    }
  }
  scoreboard_ = std::min_element(cost.begin(), cost.begin() + isa::kScoreboards) - cost.begin();
}

void SpillArea::finish(ir::Function& function) const {
  if (bytes_ == 0) return;
  function.resources.added_stack += bytes_;
  if (base_) return load_stack_base(function, *base_);
  cover_late_accesses(function, RegisterSet::of(Reg::stack_pointer), scoreboard_);
}

bool SpillArea::ends_spills(const ir::Instruction& instruction) const {
  return analysis::is_fence(instruction) ||
         (moves_stack_pointer() && needs_stack_pointer_back(instruction));
}

isa::Word SpillArea::in_slot(isa::Word access, unsigned slot) const {
  if (!base_) return isa::with_local_offset(access, int(slot * kSlotBytes));
  const int below_top = int((slot + 1) * kSlotBytes);
  return isa::relative_to(isa::with_local_offset(access, -below_top), *base_);
}

void make_all_accesses_waitable(ir::Function& function, unsigned scoreboard) {
  cover_late_accesses(function, RegisterSet::all_general() | RegisterSet::all_predicates(),
                      scoreboard);
}

Failure SpillArea::no_register(const ir::Instruction& instruction) const {
  const std::uint32_t offset = ir::input_offset(*instruction.origin);
  if (spillable_.empty()) {
    return fail_at(offset,
                   "too few registers are free here, and the kernel has no stack to spill to",
                   "use another build of this code; mode split needs only one register, but loses "
                   "accuracy in division and the math library");
  }
  return fail_at(offset, "too few registers are free here, and the others are still in flight",
                 "report this kernel to ffmafix; mode split needs only one register, but loses "
                 "accuracy in division and the math library");
}

RegisterSet Spiller::spilled(std::size_t at) const {
  RegisterSet registers;
  for (const std::size_t index : open_) {
    if (spills_[index].deadline > at) registers.insert(spills_[index].reg);
  }
  return registers;
}

RegisterSet Spiller::candidates(std::size_t at, const RegisterSet& among) const {
  const ir::Instruction& instruction = block_.instructions[at];
  if (area_.ends_spills(instruction)) return {};
  return (among & area_.spillable()) - points_[at].unwaitable - instruction.effects.reads -
         instruction.effects.writes - spilled(at);
}

std::array<std::size_t, 256> Spiller::deadlines(std::size_t at) const {
  // Bounds the search in huge blocks; one more spill in so long a stretch costs nothing.
  constexpr std::size_t kHorizon = 2048;
  const std::size_t limit = std::min(block_.instructions.size(), at + kHorizon);
  std::array<std::size_t, 256> deadline{};
  RegisterSet unseen = RegisterSet::all_general();
  std::size_t next = at + 1;
  for (; next < limit && !area_.ends_spills(block_.instructions[next]); ++next) {
    const isa::Effects& effects = block_.instructions[next].effects;
    const RegisterSet used = (effects.reads | effects.writes) & unseen;
    used.for_each_general([&](Reg reg) { deadline[number(reg)] = next; });
    unseen -= used;
  }
  unseen.for_each_general([&](Reg reg) { deadline[number(reg)] = next; });
  return deadline;
}

void Spiller::borrow(std::size_t at, const RegisterSet& registers) {
  std::erase_if(open_, [&](std::size_t index) { return spills_[index].deadline <= at; });
  for (const std::size_t index : open_) {
    if (registers.contains(spills_[index].reg)) spills_[index].last = at;
  }
  const RegisterSet fresh = registers - spilled(at);
  if (fresh.empty()) return;
  const auto deadline = deadlines(at);
  fresh.for_each_general([&](Reg reg) {
    unsigned slot = 0;
    while (std::ranges::any_of(open_, [&](std::size_t i) { return spills_[i].slot == slot; }))
      ++slot;
    open_.push_back(spills_.size());
    spills_.push_back({reg, at, at, deadline[number(reg)], slot});
  });
  drop_reuse_of(std::span(block_.instructions).first(at), fresh);
}

/// A dead register is only waited for. To store it would make it live at the sites before, which
/// have counted on it.
bool Spiller::is_live(const Spill& spill) const {
  return points_[spill.first].live_after.contains(spill.reg);
}

void Spiller::store(std::vector<ir::Instruction>& code, Window window, std::size_t at,
                    int lower) const {
  const analysis::Point& point = points_[at];
  const unsigned ours = 1U << area_.scoreboard();
  add_pinned(code, area_.arch(), isa::nop(),
             reads_stack_pointer_slowly(std::span(block_.instructions).first(at))
                 ? isa::kMaxStall
                 : isa::kToOtherUnitLatency);
  const bool must_settle = std::ranges::any_of(window, [&](const Spill& spill) {
    return spill.first == at && point.recent.registers.contains(spill.reg);
  });
  for (unsigned paused = isa::kToOtherUnitLatency; must_settle && paused < point.recent.cycles_left;
       paused += isa::kMaxStall) {
    add_pinned(code, area_.arch(), isa::nop(),
               std::min(point.recent.cycles_left - paused, isa::kMaxStall));
  }
  if (lower != 0) {
    add_pinned(code, area_.arch(), isa::add_integer(Reg::stack_pointer, Reg::stack_pointer, -lower),
               isa::kToOtherUnitLatency, ours | point.stack_pointer_scoreboards);
  }
  for (const Spill& spill : window) {
    if (spill.first != at) continue;
    if (!is_live(spill)) {
      if (point.flight.busy.contains(spill.reg))
        add_pinned(code, area_.arch(), isa::nop(), 1, point.busy_scoreboards);
      continue;
    }
    const isa::Word word = area_.in_slot(isa::store_to_stack(0, spill.reg), spill.slot);
    add_pinned(code, area_.arch(), isa::kReadBarrier.set(word, area_.scoreboard()),
               isa::kScoreboardLatency,
               point.flight.busy.contains(spill.reg) ? point.busy_scoreboards : 0);
  }
  add_pinned(code, area_.arch(), isa::nop(), 1, ours);
}

void Spiller::reload(std::vector<ir::Instruction>& code, Window window, std::size_t at,
                     int raise) const {
  const unsigned ours = 1U << area_.scoreboard();
  add_pinned(code, area_.arch(), isa::nop(), isa::kToOtherUnitLatency);
  for (const Spill& spill : window) {
    if (spill.last != at || !is_live(spill)) continue;
    const isa::Word word = area_.in_slot(isa::load_from_stack(spill.reg, 0), spill.slot);
    add_pinned(code, area_.arch(), isa::kWriteBarrier.set(word, area_.scoreboard()),
               isa::kScoreboardLatency);
  }
  if (raise == 0) return add_pinned(code, area_.arch(), isa::nop(), 1, ours);
  add_pinned(code, area_.arch(), isa::add_integer(Reg::stack_pointer, Reg::stack_pointer, raise),
             isa::kToOtherUnitLatency, ours | points_[at].stack_pointer_scoreboards);
}

/// A window is a run of overlapping spills, for which R1 is lowered once. `end` is its last
/// borrower.
void Spiller::insert_window(Insertions& insertions, Window window, std::size_t end) {
  const std::size_t start = window.front().first;
  const unsigned slots = std::ranges::max(window, {}, &Spill::slot).slot + 1;
  const auto size = unsigned(align_up(slots * kSlotBytes, kStackAlignment));
  area_.reserve(size);
  const int lowered = area_.moves_stack_pointer() ? int(size) : 0;
  std::vector<bool> stores(end - start + 1);
  std::vector<bool> reloads(end - start + 1);
  for (const Spill& spill : window)
    stores[spill.first - start] = reloads[spill.last - start] = true;
  for (std::size_t at = start; at <= end; ++at) {
    if (stores[at - start]) store(insertions[at], window, at, at == start ? lowered : 0);
    if (reloads[at - start]) reload(insertions[at + 1], window, at, at == end ? lowered : 0);
    isa::Word& word = block_.instructions[at].word;
    const auto access = isa::decode_local_access(word);
    if (access && access->base == Reg::stack_pointer) {
      word = isa::with_local_offset(word, access->offset + lowered);
    }
  }
}

Spiller::Insertions Spiller::finish() {
  Insertions insertions;
  for (std::size_t first = 0, next = 0; first < spills_.size(); first = next) {
    std::size_t end = spills_[first].last;
    for (; next < spills_.size() && spills_[next].first <= end; ++next) {
      end = std::max(end, spills_[next].last);
    }
    insert_window(insertions, std::span(spills_).subspan(first, next - first), end);
  }
  return insertions;
}

}  // namespace ffmafix::backend
