// The dense matrix instructions of sm_75 to sm_90. Each spreads its matrices over a whole warp, in
// tiles of one register: 8 rows, each of which lies in 4 neighbouring lanes.

#include <algorithm>

#include "rewriter/emulator/execution.hpp"
#include "rewriter/emulator/operations.hpp"
#include "rewriter/emulator/tensor_arithmetic.hpp"

namespace ffmafix::emulator {
namespace {

constexpr unsigned kTileRows = 8, kLanesInRow = 4, kColumns = 8;

/// The bits of each element, by row. B is held transposed, as it lies in its registers.
using Matrix = std::array<std::array<std::uint32_t, 32>, 16>;

/// Where a matrix lies in an operand's registers.
struct MatrixLayout {
  unsigned rows, columns, element_bits;
  /// A lane has two neighbouring sums, even where they take two registers.
  bool holds_sums = false;

  unsigned in_register() const { return 32 / element_bits; }
  unsigned registers() const { return rows * columns / (kWarpSize * in_register()); }

  /// Calls `visit(lane, shift, row, column)` for each element of the `part`th register.
  template <class Visit>
  void for_each_element(unsigned part, Visit visit) const {
    const unsigned tiles_down = rows / kTileRows, in_lane = holds_sums ? 2 : in_register();
    const unsigned top = kTileRows * (holds_sums ? part * in_register() / 2 : part % tiles_down);
    const unsigned left =
        holds_sums ? part * in_register() % 2 : part / tiles_down * kLanesInRow * in_lane;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      for (unsigned i = 0; i < in_register(); ++i) {
        visit(lane, i * element_bits, top + lane / kLanesInRow,
              left + lane % kLanesInRow * in_lane + i);
      }
    }
  }
};

Matrix read_matrix(Execution& x, int position, const MatrixLayout& layout) {
  const std::uint32_t mask = ~0U >> (32 - layout.element_bits);
  const std::uint32_t flip = x.operand(position).negated ? 1U << (layout.element_bits - 1) : 0;
  Matrix matrix{};
  for (unsigned part = 0; part < layout.registers(); ++part) {
    const Lanes words = x.raw(position, part);
    layout.for_each_element(part,
                            [&](unsigned lane, unsigned shift, unsigned row, unsigned column) {
                              matrix[row][column] = (words[lane] >> shift & mask) ^ flip;
                            });
  }
  return matrix;
}

void write_matrix(Execution& x, const MatrixLayout& layout, const Matrix& matrix) {
  for (unsigned part = 0; part < layout.registers(); ++part) {
    Lanes words{};
    layout.for_each_element(part,
                            [&](unsigned lane, unsigned shift, unsigned row, unsigned column) {
                              words[lane] |= matrix[row][column] << shift;
                            });
    x.write_part(0, part, words);
  }
}

struct MmaShape {
  isa::Modifier name;
  unsigned rows, depth;
};

constexpr MmaShape kMmaShapes[] = {
    {"8816", 8, 16}, {"1684", 16, 4}, {"1688", 16, 8}, {"16816", 16, 16}, {"16832", 16, 32}};

/// D = A B + C, where `dot(row of A, column of B, c)` gives each element.
template <class Dot>
void multiply_matrices(Execution& x, unsigned factor_bits, unsigned sum_bits, Dot dot) {
  const auto* shape = std::ranges::find_if(kMmaShapes, [&](auto each) { return x.has(each.name); });
  const bool has_predicate = x.operand_count() > 4 && x.condition(4) != kAllLanes;
  if (shape == std::end(kMmaShapes) || has_predicate) return x.unsupported();
  const unsigned row_bits = shape->depth * factor_bits;
  if (row_bits != 128 && row_bits != 256) return x.unsupported();
  if (!x.has_whole_warp()) return;
  const MatrixLayout sums{shape->rows, kColumns, sum_bits, true};
  const Matrix a = read_matrix(x, 1, {shape->rows, shape->depth, factor_bits});
  const Matrix b = read_matrix(x, 2, {kColumns, shape->depth, factor_bits});
  Matrix d = read_matrix(x, 3, sums);
  for (unsigned row = 0; row < shape->rows; ++row) {
    for (unsigned column = 0; column < kColumns; ++column) {
      d[row][column] = dot(std::span(a[row]).first(shape->depth),
                           std::span(b[column]).first(shape->depth), d[row][column]);
    }
  }
  write_matrix(x, sums, d);
}

void integer_mma(Execution& x) {
  // After the shape come the types of A and of B.
  const isa::Modifier* types = x.step.instruction.modifiers.begin() + 1;
  const bool a_is_signed = types[0] == "S8", b_is_signed = types[1] == "S8";
  const bool saturates = x.has("SAT");
  const auto value_of = [](std::uint32_t byte, bool is_signed) {
    return std::int64_t(byte) - (is_signed && byte >= 128 ? 256 : 0);
  };
  multiply_matrices(x, 8, 32, [&](auto a, auto b, std::uint32_t c) {
    std::int64_t sum = std::int32_t(c);
    for (std::size_t k = 0; k < a.size(); ++k)
      sum += value_of(a[k], a_is_signed) * value_of(b[k], b_is_signed);
    return std::uint32_t(saturates ? std::clamp<std::int64_t>(sum, INT32_MIN, INT32_MAX) : sum);
  });
}

void float_mma(Execution& x) {
  const TensorFormat sums = x.has("F32") ? TensorFormat::f32 : TensorFormat::f16;
  const TensorFormat factors = x.has("TF32")   ? TensorFormat::tf32
                               : x.has("BF16") ? TensorFormat::bf16
                                               : TensorFormat::f16;
  if ((factors != TensorFormat::f16 && sums != TensorFormat::f32) ||
      (x.has("TF32") && x.has("BF16"))) {
    return x.unsupported();
  }
  multiply_matrices(x, factors == TensorFormat::tf32 ? 32 : 16, sums == TensorFormat::f32 ? 32 : 16,
                    [&](auto a, auto b, std::uint32_t c) {
                      return tensor_dot_product(x.device.program.arch(), factors, sums, a, b, c);
                    });
}

void transpose_tile(Execution& x) {
  if (x.has_whole_warp()) x.write_part(0, 0, transposed_tile(x.raw(1)));
}

constexpr Operation kTensorOperations[] = {
    {Opcode::imma, integer_mma, "8816 16816 16832 U8 S8 SAT ROW COL"},
    {Opcode::hmma, float_mma, "1684 1688 16816 F16 F32 BF16 TF32"},
    {Opcode::movm, transpose_tile, "16 MT88"},
};

}  // namespace

std::span<const Operation> tensor_operations() { return kTensorOperations; }

}  // namespace ffmafix::emulator
