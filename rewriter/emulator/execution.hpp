#pragma once

#include <optional>

#include "rewriter/emulator/emulator.hpp"
#include "rewriter/emulator/warp.hpp"

namespace ffmafix::emulator {

/// What the blocks of a launch share.
struct Device {
  const Launch& launch;
  Program& program;
  Memory& memory;
  Ffma ffma;
  std::uint32_t stack_bytes;
  Run& run;
  std::uint32_t first_heap_region = 0;
};

/// One instruction at work on one path. Operands are named by their position in nvdisasm's text,
/// with none left out; a negative position counts from the end.
class Execution {
 public:
  Execution(Device& device, Block& block, Warp& warp, std::size_t path, const Step& step);

  bool has(isa::Modifier modifier) const { return step.instruction.has(modifier); }
  int operand_count() const { return int(step.instruction.operands.size()); }
  const isa::Operand& operand(int position);
  /// The position of the first operand of this kind.
  int position_of(isa::OperandKind kind);

  /// A source as it lies in its register, or in the `part`th one of a wide operand.
  Lanes raw(int position, unsigned part = 0);
  /// With its `-` or `~` applied.
  Lanes integers(int position);
  PerLane<std::uint64_t> raw_pairs(int position);
  /// With its `|…|` and `-` applied, and with subnormals flushed under .FTZ.
  PerLane<float> floats(int position);
  PerLane<double> doubles(int position);
  /// The lanes in which a predicate, or the sign of a register, is set.
  Mask condition(int position) { return condition(operand(position)); }

  /// Writes `value(lane)`, an integer or a float of 32 or 64 bits, in each active lane.
  template <class Value>
  void write(int position, Value value) {
    using T = decltype(value(0U));
    static_assert(sizeof(T) == 4 || sizeof(T) == 8);
    Lanes low, high;
    for_each_lane(active, [&](unsigned lane) {
      const auto halves = std::bit_cast<std::array<std::uint32_t, sizeof(T) / 4>>(value(lane));
      low[lane] = halves.front();
      high[lane] = halves.back();
    });
    write_part(position, 0, low);
    if constexpr (sizeof(T) == 8) write_part(position, 1, high);
  }
  void write_part(int position, unsigned part, const Lanes& values);
  void write_condition(int position, Mask lanes);
  /// The result of a comparison and of its opposite, each combined with a predicate, to operands
  /// 0, 1.
  void write_comparison(Mask holds, int combined_with);
  /// `a` and `b` joined by the instruction's .AND, .OR or .XOR.
  Mask combine(Mask a, Mask b) const;

  /// The bytes at a generic address, as `lane` sees them; empty, with a fault, if there are none.
  std::span<std::uint8_t> access(std::uint64_t address, unsigned size, unsigned lane);
  /// All of the buffer, stack or shared memory around a generic address.
  std::span<std::uint8_t> region(std::uint64_t address, unsigned lane);
  /// Where in its bank a constant operand lies.
  Lanes constant_offsets(const isa::Operand& constant) const;
  /// As on a card, what lies outside the bank is zero.
  std::uint32_t constant_word(unsigned bank, std::uint32_t offset) const;
  Lanes read_register(isa::Reg reg, unsigned part = 0) const;
  std::uint32_t read_uniform(isa::UniformReg reg, unsigned part = 0) const;

  /// Stops the launch after this instruction. The first fault is the one that is reported.
  void fault(Failure failure);
  void unsupported();
  /// For the matrix instructions. False, with a fault, unless all 32 lanes are active.
  bool has_whole_warp();

  Device& device;
  Block& block;
  Warp& warp;
  const std::size_t path;
  const Step& step;
  const Mask active;  ///< the lanes of the path that pass the guard
  std::optional<Error> error;

 private:
  Mask condition(const isa::Operand& operand) const;
};

}  // namespace ffmafix::emulator
