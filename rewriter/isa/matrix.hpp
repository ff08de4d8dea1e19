#pragma once

#include <optional>
#include <string_view>

#include "rewriter/isa/arch.hpp"
#include "rewriter/isa/registers.hpp"
#include "rewriter/isa/word.hpp"

namespace ffmafix::isa {

enum class Factors : std::uint8_t { bytes, f16, bf16, tf32 };

/// A dense D = A B + C of one warp, with 8 columns. Its matrices lie in tiles of one register: 8
/// rows, each in a quad of 4 neighbouring lanes. B is transposed, and a lane has two neighbouring
/// sums of a row. Each operand is the first of its registers.
struct MatrixProduct {
  Reg d = Reg::zero, a = Reg::zero, b = Reg::zero, c = Reg::zero;
  Factors factors = Factors::bytes;
  unsigned tiles_down = 2;  ///< of A, C and D
  unsigned tiles_deep = 1;  ///< of A and B
  bool a_is_signed = false, b_is_signed = false, saturates = false;
  bool has_half_sums = false;  ///< both of a lane's sums share a register
};

inline constexpr unsigned kImmaOpcode = 0x237, kHmmaOpcode = 0x23c;

constexpr bool may_be_matrix_product(Word word) {
  return kOpcode.get(word) == kImmaOpcode || kOpcode.get(word) == kHmmaOpcode;
}

/// Nothing for any other instruction, nor for a tensor instruction of `other_tensor_kind`.
std::optional<MatrixProduct> decode_matrix_product(Word word);

/// Of a tensor instruction: whether it is a step of HMMA.884, which needs its reuse flags.
constexpr bool is_volta_hmma_step(Word word) { return kOpcode.get(word) == 0x236; }

/// "sparse HMMA", "DMMA", "HGMMA". Empty unless it is a tensor instruction and no MatrixProduct.
std::string_view other_tensor_kind(Arch arch, Word word);

}  // namespace ffmafix::isa
