#include "rewriter/check/semantics/matrix_site.hpp"

#include <algorithm>

#include "rewriter/isa/instruction.hpp"

namespace ffmafix::check {
namespace {

struct ShapeName {
  isa::Modifier name;
  std::uint8_t rows, depth;
};

constexpr ShapeName kShapeNames[] = {
    {"8816", 8, 16}, {"1684", 16, 4}, {"1688", 16, 8}, {"16816", 16, 16}, {"16832", 16, 32}};

std::optional<MatrixSite::Shape> shape_of(const isa::Instruction& mma) {
  const auto* name = std::ranges::find_if(kShapeNames, [&](auto row) { return mma.has(row.name); });
  if (name == std::end(kShapeNames) || mma.has("SP") || mma.has("SATFINITE")) return std::nullopt;
  if (mma.opcode == isa::Opcode::imma) {
    if (mma.has("U4") || mma.has("S4")) return std::nullopt;
    const auto type = [&](unsigned position) {
      return mma.modifiers.begin()[position] == "S8" ? Element::s8 : Element::u8;
    };
    return {{type(1), type(2), Element::s32, name->rows, name->depth, mma.has("SAT")}};
  }
  if (mma.opcode != isa::Opcode::hmma || (mma.has("TF32") && mma.has("BF16"))) return std::nullopt;
  const Element factors = mma.has("TF32")   ? Element::tf32
                          : mma.has("BF16") ? Element::bf16
                                            : Element::f16;
  return {{factors, factors, mma.has("F32") ? Element::f32 : Element::f16, name->rows, name->depth,
           false}};
}

}  // namespace

std::optional<MatrixSite> read_matrix_site(isa::Arch arch, isa::Word word,
                                           const std::function<Value(Slot)>& value_of) {
  constexpr unsigned kColumns = 8, kBitsInRegister = 32 * 32, kPredicate = 4;
  const std::optional<isa::Instruction> mma = isa::decode(arch, word);
  const auto shape = mma ? shape_of(*mma) : std::nullopt;
  if (!shape) return std::nullopt;
  const std::vector<isa::Operand>& operands = mma->operands;
  const unsigned row_bits = shape->depth * bits_of(shape->a);
  if ((row_bits != 128 && row_bits != 256) ||
      std::ranges::any_of(operands, &isa::Operand::negated) ||
      (operands.size() > kPredicate && operands[kPredicate] != isa::UniformPred::always))
    return std::nullopt;
  MatrixSite site{*shape};
  site.operands.fill(kNoValue);
  const auto read = [&](unsigned first, isa::Reg reg, unsigned bits) {
    for (unsigned i = 0; i < bits / kBitsInRegister; ++i)
      site.operands[first + i] = value_of(number(reg) + (reg == isa::Reg::zero ? 0 : i));
  };
  read(MatrixSite::kA, operands[1].reg, shape->rows * row_bits);
  read(MatrixSite::kB, operands[2].reg, kColumns * row_bits);
  read(MatrixSite::kC, operands[3].reg, shape->rows * kColumns * bits_of(shape->sums));
  return site;
}

}  // namespace ffmafix::check
