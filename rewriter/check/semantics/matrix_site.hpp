#pragma once

#include <functional>

#include "rewriter/check/terms/terms.hpp"
#include "rewriter/isa/arch.hpp"

namespace ffmafix::check {

enum class Element : std::uint8_t { u8, s8, s32, f16, bf16, tf32, f32 };

/// A dense tensor instruction of the original, D = A B + C. Its results have no terms of their own,
/// since each depends on other lanes.
struct MatrixSite {
  struct Shape {
    Element a, b, sums;
    std::uint8_t rows, depth;
    bool saturates;
  };
  /// In `operands`, where each matrix's registers start.
  static constexpr unsigned kA = 0, kB = 4, kC = 6, kOperands = 10;

  Shape shape;
  std::array<Value, kOperands> operands;  ///< kNoValue for those that it lacks
  unsigned part = 0;                      ///< the register of D that is in question
  /// Earlier terms may come from a time when the warp had diverged.
  Value converged_since = 0;
};

/// By nvdisasm's names, not by the translator's bit fields. `value_of` reads a register.
std::optional<MatrixSite> read_matrix_site(isa::Arch arch, isa::Word word,
                                           const std::function<Value(Slot)>& value_of);

constexpr unsigned bits_of(Element element) {
  return element <= Element::s8 ? 8 : element == Element::f16 || element == Element::bf16 ? 16 : 32;
}

}  // namespace ffmafix::check
