#include "rewriter/emulator/execution.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "rewriter/emulator/floating_point.hpp"
#include "rewriter/emulator/operations.hpp"
#include "rewriter/isa/print.hpp"

namespace ffmafix::emulator {

using isa::Operand;
using isa::OperandKind;

namespace {

template <class Float, class Bits>
PerLane<Float> with_signs(PerLane<Bits> bits, const Operand& operand) {
  constexpr Bits kSign = Bits{1} << (8 * sizeof(Bits) - 1);
  const Bits keep = operand.absolute ? ~kSign : ~Bits{0}, flip = operand.negated ? kSign : 0;
  for (Bits& value : bits) value = (value & keep) ^ flip;
  return std::bit_cast<PerLane<Float>>(bits);
}

}  // namespace

Execution::Execution(Device& device, Block& block, Warp& warp, std::size_t path, const Step& step)
    : device(device),
      block(block),
      warp(warp),
      path(path),
      step(step),
      active(warp.paths[path].lanes & condition(step.instruction.guard)) {}

const Operand& Execution::operand(int position) {
  if (position < 0) position += operand_count();
  if (position >= 0 && position < operand_count()) return step.instruction.operands[position];
  unsupported();
  return step.instruction.guard;
}

int Execution::position_of(OperandKind kind) {
  const auto& operands = step.instruction.operands;
  return int(std::ranges::find(operands, kind, &Operand::kind) - operands.begin());
}

Lanes Execution::read_register(isa::Reg reg, unsigned part) const {
  const unsigned index = number(reg) + part;
  return index < warp.registers.size() ? warp.registers[index] : Lanes{};
}

std::uint32_t Execution::read_uniform(isa::UniformReg reg, unsigned part) const {
  const unsigned index = unsigned(reg) + part;
  return index < warp.uniform_registers.size() ? warp.uniform_registers[index] : 0;
}

Lanes Execution::constant_offsets(const Operand& constant) const {
  Lanes offsets = read_register(constant.reg);
  const auto fixed = std::uint32_t(read_uniform(constant.uniform) + constant.value);
  for (std::uint32_t& offset : offsets) offset = (offset + fixed) & 0xffff;
  return offsets;
}

std::uint32_t Execution::constant_word(unsigned bank, std::uint32_t offset) const {
  const ByteView bytes = device.memory.region(device.program.bank(bank));
  std::uint32_t word = 0;
  if (offset < bytes.size()) {
    std::memcpy(&word, &bytes[offset], std::min(sizeof word, bytes.size() - offset));
  }
  return word;
}

Lanes Execution::raw(int position, unsigned part) {
  const Operand& source = operand(position);
  switch (source.kind) {
    case OperandKind::reg: return read_register(source.reg, part);
    case OperandKind::uniform_reg: return broadcast(read_uniform(source.uniform, part));
    case OperandKind::integer:
    case OperandKind::floating:
      return broadcast(std::uint32_t(source.value >> (part == 0 ? 0 : 32)));
    case OperandKind::constant: {
      Lanes words = constant_offsets(source);
      if (source.reg == isa::Reg::zero)
        return broadcast(constant_word(source.bank, words[0] + 4 * part));
      for (std::uint32_t& word : words) word = constant_word(source.bank, word + 4 * part);
      return words;
    }
    default: unsupported(); return {};
  }
}

Lanes Execution::integers(int position) {
  Lanes values = raw(position);
  const Operand& source = operand(position);
  if (!source.negated && !source.inverted) return values;
  for (std::uint32_t& value : values) value = ~value + source.negated;
  return values;
}

PerLane<std::uint64_t> Execution::raw_pairs(int position) {
  const Lanes low = raw(position), high = raw(position, 1);
  PerLane<std::uint64_t> pairs;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    pairs[lane] = std::uint64_t{high[lane]} << 32 | low[lane];
  }
  return pairs;
}

PerLane<float> Execution::floats(int position) {
  PerLane<float> values = with_signs<float>(raw(position), operand(position));
  if (has("FTZ") || has("FMZ")) std::ranges::transform(values, values.begin(), flushed);
  return values;
}

PerLane<double> Execution::doubles(int position) {
  return with_signs<double>(raw_pairs(position), operand(position));
}

Mask Execution::condition(const Operand& operand) const {
  Mask lanes = kAllLanes;
  if (operand.kind == OperandKind::reg) {
    const Lanes values = read_register(operand.reg);
    lanes = lanes_where(kAllLanes, [&](unsigned lane) { return values[lane] >> 31 != 0; });
  } else if (operand.predicate < warp.predicates.size()) {
    lanes = operand.kind == OperandKind::pred            ? warp.predicates[operand.predicate]
            : warp.uniform_predicates[operand.predicate] ? kAllLanes
                                                         : 0;
  }
  return operand.inverted ? ~lanes : lanes;
}

void Execution::write_part(int position, unsigned part, const Lanes& values) {
  const Operand& destination = operand(position);
  if (destination.kind == OperandKind::uniform_reg) {
    const unsigned index = unsigned(destination.uniform) + part;
    if (index < warp.uniform_registers.size())
      warp.uniform_registers[index] = values[first_lane(active)];
  } else if (destination.kind != OperandKind::reg) {
    unsupported();
  } else if (const unsigned index = number(destination.reg) + part; index < warp.registers.size()) {
    for_each_lane(active, [&](unsigned lane) { warp.registers[index][lane] = values[lane]; });
  }
}

void Execution::write_condition(int position, Mask lanes) {
  const Operand& destination = operand(position);
  if (destination.kind != OperandKind::pred && destination.kind != OperandKind::uniform_pred) {
    return unsupported();
  }
  if (destination.predicate >= warp.predicates.size()) return;
  if (destination.kind == OperandKind::uniform_pred) {
    warp.uniform_predicates[destination.predicate] = has_lane(lanes, first_lane(active));
  } else {
    Mask& predicate = warp.predicates[destination.predicate];
    predicate = (predicate & ~active) | (lanes & active);
  }
}

Mask Execution::combine(Mask a, Mask b) const {
  return has("OR") ? a | b : has("XOR") ? a ^ b : a & b;
}

void Execution::write_comparison(Mask holds, int combined_with) {
  const Mask other = condition(combined_with);
  write_condition(1, combine(~holds, other));
  write_condition(0, combine(holds, other));
}

std::span<std::uint8_t> Execution::region(std::uint64_t address, unsigned lane) {
  if (region_of(address) == kSharedWindow) return block.shared;
  if (region_of(address) != kLocalWindow) return device.memory.region(address);
  return part_of(block.local, std::uint64_t{warp.first_thread + lane} * device.stack_bytes,
                 device.stack_bytes);
}

std::span<std::uint8_t> Execution::access(std::uint64_t address, unsigned size, unsigned lane) {
  const std::span<std::uint8_t> around = region(address, lane);
  const std::span<std::uint8_t> bytes = part_of(around, offset_of(address), size);
  if (!bytes.empty() && address % size == 0) return bytes;
  const char* place = region_of(address) == kSharedWindow  ? "shared memory"
                      : region_of(address) == kLocalWindow ? "a stack"
                                                           : "a buffer";
  fault(
      fail(fmt::format(
               "thread {} of block ({}, {}, {}) accesses {} {}bytes at offset {} of {} of {} bytes",
               warp.first_thread + lane, block.index[0], block.index[1], block.index[2], size,
               bytes.empty() ? "" : "misaligned ", std::int32_t(address), place, around.size()),
           R"(check the launch's sizes: "count", "grid", "shared_bytes", "stack_bytes")"));
  return {};
}

void Execution::fault(Failure failure) {
  if (!error) error = std::move(failure.value());
}

bool Execution::has_whole_warp() {
  if (active != kAllLanes) {
    fault(fail(fmt::format("{} needs a whole warp, but has the lanes {:#010x}",
                           isa::mnemonic_of(step.effects.opcode), active)));
  }
  return active == kAllLanes;
}

void Execution::unsupported() {
  fault(lacks_instruction(isa::print(device.program.arch(), step.word, offset_of(step.address))));
}

}  // namespace ffmafix::emulator
