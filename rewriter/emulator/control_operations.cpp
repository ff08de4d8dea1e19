#include <algorithm>

#include "rewriter/emulator/driver_calls.hpp"
#include "rewriter/emulator/execution.hpp"
#include "rewriter/emulator/operations.hpp"

namespace ffmafix::emulator {
namespace {

using isa::OperandKind;

/// The lanes that pass both the guard and the predicate with which most of these operands begin.
Mask taking_lanes(Execution& x) {
  const bool has_predicate = x.operand_count() > 0 && x.operand(0).kind == OperandKind::pred;
  return has_predicate ? x.active & x.condition(0) : x.active;
}

std::uint64_t next_address(const Execution& x) { return x.step.address + isa::kWordBytes; }

/// Calls `visit` with each group of `lanes` that agree in `values`, and with their value.
template <class T, class Visit>
void for_each_group(Mask lanes, const PerLane<T>& values, Visit visit) {
  while (lanes != 0) {
    const T value = values[first_lane(lanes)];
    const Mask group = lanes_where(lanes, [&](unsigned l) { return values[l] == value; });
    visit(group, value);
    lanes &= ~group;
  }
}

/// Serves BRX, CALL and RET too. A register is added to a distance or to an absolute address.
void jump(Execution& x, Mask lanes) {
  const isa::Operand& operand = x.operand(-1);
  if (operand.kind == OperandKind::constant) return x.unsupported();
  const std::uint64_t base =
      operand.value + (x.has("ABS") ? 0 : next_address(x)) +
      address_in(x.read_uniform(operand.uniform, 1), x.read_uniform(operand.uniform));
  const Lanes low = x.read_register(operand.reg), high = x.read_register(operand.reg, 1);
  PerLane<std::uint64_t> targets{};
  for_each_lane(lanes, [&](unsigned l) { targets[l] = base + address_in(high[l], low[l]); });
  for_each_group(lanes, targets, [&](Mask group, std::uint64_t target) {
    const bool is_driver_call = region_of(target) == kDriverRegion;
    if (!is_driver_call) {
      x.warp.split(x.path, group).pc = target;
      return;
    }
    for_each_group(group, call_driver(x, target, group),
                   [&](Mask returning, std::uint64_t address) {
                     x.warp.split(x.path, returning).pc = address;
                   });
  });
}

void transfer(Execution& x) { jump(x, taking_lanes(x)); }

void branch(Execution& x) {
  const Mask path = x.warp.paths[x.path].lanes;
  const bool has_second_operand = x.operand_count() > 2;
  Mask lanes = taking_lanes(x);
  if (x.has("DIV") || x.has("CONV")) {
    const Mask wanted = has_second_operand ? x.integers(1)[0] : kAllLanes;
    if (((wanted & x.warp.live & ~path) != 0) != x.has("DIV")) lanes = 0;
  } else if (x.has("U")) {  // the whole path goes, or none of it
    if (has_second_operand) lanes &= x.condition(1);
    lanes = (x.has("ANY") ? lanes != 0 : lanes == path) ? path : 0;
  }
  jump(x, lanes);
}

void yield(Execution& x) { ++x.warp.paths[x.path].yields; }

void exit_threads(Execution& x) {
  const Mask lanes = taking_lanes(x);
  x.warp.paths[x.path].lanes &= ~lanes;
  x.warp.live &= ~lanes;
}

void load_address(Execution& x) {
  const std::uint64_t address =
      x.operand_count() > 1 ? next_address(x) + x.operand(1).value : x.step.address;
  x.write(0, [&](unsigned) { return address; });
}

/// The number in a name such as B6 or SB1.
unsigned numbered(Execution& x, int position, OperandKind kind, unsigned count) {
  const isa::Operand& operand = x.operand(position);
  if (operand.kind == kind && operand.value < count) return unsigned(operand.value);
  x.unsupported();
  return 0;
}

unsigned convergence_barrier(Execution& x, int position) {
  return numbered(x, position, OperandKind::convergence_barrier, x.warp.convergence.size());
}

void begin_convergence(Execution& x) {
  Lanes& partners = x.warp.convergence[convergence_barrier(x, 1)];
  const Mask lanes = taking_lanes(x);
  for_each_lane(lanes, [&](unsigned l) { partners[l] = lanes; });
}

void leave_convergence(Execution& x) {
  const unsigned barrier = convergence_barrier(x, 1);
  if (const Mask leaving = taking_lanes(x); leaving != 0)
    x.warp.leave_convergence(barrier, leaving);
}

void wait_at(Execution& x, Mask lanes, Wait wait, unsigned barrier, Mask partners = 0) {
  if (lanes == 0) return;
  Path& path = x.warp.split(x.path, lanes);
  path = {lanes, path.pc, wait, barrier, partners};
}

void converge(Execution& x) {
  wait_at(x, taking_lanes(x), Wait::convergence, convergence_barrier(x, 1));
}

void move_barrier(Execution& x) {
  if (x.operand(0).kind != OperandKind::reg) {
    Lanes& partners = x.warp.convergence[convergence_barrier(x, 0)];
    const Lanes values = x.raw(1);
    return for_each_lane(x.active, [&](unsigned l) { partners[l] = values[l]; });
  }
  Lanes& partners = x.warp.convergence[convergence_barrier(x, 1)];
  x.write_part(0, 0, partners);
  for_each_lane(x.has("CLEAR") ? x.active : 0, [&](unsigned l) { partners[l] = 0; });
}

void synchronize_warp(Execution& x) {
  const Lanes masks = x.has("ALL") ? broadcast(kAllLanes) : x.integers(1);
  for_each_group(taking_lanes(x), masks, [&](Mask group, Mask partners) {
    wait_at(x, group, Wait::warp_sync, 0, partners);
  });
}

void synchronize_block(Execution& x) {
  const unsigned lane = first_lane(x.active), id = x.raw(0)[lane] % x.block.barriers.size();
  BlockBarrier& barrier = x.block.barriers[id];
  const bool has_count = x.operand_count() > 1 && x.operand(1).kind != OperandKind::pred;
  barrier.expected = has_count ? x.raw(1)[lane] : 0;
  barrier.arrived += std::popcount(x.active);
  if (x.has("RED")) {
    barrier.true_votes += std::popcount(x.active & x.condition(-1));
    barrier.reduction = x.has("AND") ? BlockBarrier::Reduction::all : BlockBarrier::Reduction::any;
  }
  if (!x.has("ARV")) wait_at(x, x.active, Wait::block_barrier, id);
}

void read_barrier_result(Execution& x) {
  x.write_part(0, 0, broadcast(x.warp.barrier_count));
  x.write_condition(1, x.warp.barrier_predicate ? kAllLanes : 0);
}

void wait_for_scoreboards(Execution& x) {
  constexpr isa::Field kAlsoWaitedFor{32, 6};
  if (x.has("LE")) {
    if (x.operand(1).kind != OperandKind::integer) return x.unsupported();
    x.warp.timing.wait_until_at_most(numbered(x, 0, OperandKind::scoreboard, isa::kScoreboards),
                                     x.operand(1).value, x.active);
  }
  for_each_lane(kAlsoWaitedFor.get(x.step.word), [&](unsigned scoreboard) {
    x.warp.timing.wait_until_at_most(scoreboard, 0, x.active);
  });
}

void trap(Execution& x) { x.fault(fail("the kernel has trapped")); }

void do_nothing(Execution&) {}

constexpr Operation kControlOperations[] = {
    {Opcode::bra, branch, "U ANY DIV CONV"},
    {Opcode::brx, transfer, ""},
    {Opcode::call, transfer, "REL ABS NOINC"},
    {Opcode::ret, transfer, "REL ABS NODEC"},
    {Opcode::exit, exit_threads, ""},
    {Opcode::lepc, load_address, ""},
    {Opcode::bssy, begin_convergence, ""},
    {Opcode::break_, leave_convergence, ""},
    {Opcode::bsync, converge, ""},
    {Opcode::bmov, move_barrier, "32 CLEAR"},
    {Opcode::warpsync, synchronize_warp, "ALL EXCLUSIVE COLLECTIVE"},
    {Opcode::bar, synchronize_block, "SYNC ARV RED POPC AND OR DEFER_BLOCKING"},
    {Opcode::b2r, read_barrier_result, "RESULT"},
    {Opcode::depbar, wait_for_scoreboards, "LE"},
    {Opcode::bpt, trap, "TRAP"},
    {Opcode::nop, do_nothing, ""},
    {Opcode::yield, yield, ""},
    {Opcode::nanosleep, yield, ""},
    {Opcode::endcollective, do_nothing, ""},
};

}  // namespace

std::span<const Operation> control_operations() { return kControlOperations; }

}  // namespace ffmafix::emulator
