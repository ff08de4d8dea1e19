#include "rewriter/rules/tensor/float_product.hpp"

#include "rewriter/isa/target_facts.hpp"
#include "rewriter/rules/tensor/tiles.hpp"

namespace ffmafix::rules {
namespace {

using isa::Factors;

/// Each conversion is written as ptxas writes it for the target, and that changed with Ampere.
bool converts_like_turing(const Fragment& f) { return !isa::facts_of(f.arch()).packs_halves; }

Value half_to_float(Fragment& f, Value word, isa::Half half) {
  if (word == zero()) return word;
  const auto encode = [&](isa::Reg dest, isa::Source halves) {
    static constexpr isa::Modifiers kHalves[] = {"H0_H0", "H1_H1"};
    const isa::Operand chosen = isa::Operand(halves).with(kHalves[unsigned(half)]);
    const isa::Operand nothing = -isa::Source(isa::Reg::zero);
    return converts_like_turing(f)
               ? *isa::encode(f.arch(), "HADD2.F32", {dest, chosen, nothing.with(kHalves[0])})
               : *isa::encode(f.arch(), "HADD2.F32", {dest, nothing, chosen});
  };
  return f.emit(encode, word);
}

Value permute(Fragment& f, Value low, std::uint32_t selector, Value high) {
  const auto encode = [&](isa::Reg dest, isa::Source x, isa::Source y) {
    return *isa::encode(f.arch(), "PRMT", {dest, x, selector, y});
  };
  return f.emit(encode, low, high);
}

Unpacked to_floats(Fragment& f, Factors factors, Value word) {
  if (factors == Factors::tf32) return {word};
  if (factors == Factors::bf16)
    return {permute(f, word, 0x1044, zero()), f.bitwise_and(word, 0xffff0000)};
  return {half_to_float(f, word, isa::Half::low), half_to_float(f, word, isa::Half::high)};
}

/// Rounds each two neighbours into one word.
Sums to_halves(Fragment& f, Sums sums) {
  if (converts_like_turing(f)) {
    for (Value& sum : sums) sum = instruction(f, "F2F.F16.F32", {}, sum);
  }
  // nvdisasm names the types from sm_89 on.
  const auto pack = [&](isa::Reg dest, isa::Source high, isa::Source low) {
    const auto word = isa::encode(f.arch(), "F2FP.F16.F32.PACK_AB", {dest, high, low});
    return word ? *word : *isa::encode(f.arch(), "F2FP.PACK_AB", {dest, high, low});
  };
  Sums words;
  for (std::size_t i = 0; i < sums.size(); i += 2) {
    words.push_back(converts_like_turing(f) ? permute(f, sums[i], 0x5410, sums[i + 1])
                                            : f.emit(pack, sums[i + 1], sums[i]));
  }
  return words;
}

}  // namespace

void multiply_floats(Fragment& f, const isa::MatrixProduct& product, bool avoids_ffma) {
  const auto unpack = [&](Value word) { return to_floats(f, product.factors, word); };
  const auto accumulate = [&](unsigned term, auto rows, auto columns, Sums& sums) {
    Sums products;
    for (std::size_t i = 0; i < sums.size(); ++i) {
      const Value a = rows[i / 2][term], b = columns[i % 2][term];
      if (avoids_ffma) {
        products.push_back(f.mul(a, b));
      } else {
        sums[i] = instruction(f, "FFMA", {}, a, b, sums[i]);
      }
    }
    for (std::size_t i = 0; i < products.size(); ++i) sums[i] = f.add(products[i], sums[i]);
  };
  TileArithmetic arithmetic{
      .unpack_a = unpack, .unpack_b = unpack, .terms = 2, .accumulate = accumulate};
  if (product.factors == Factors::tf32) {
    // The hardware ignores the 13 lowest bits.
    arithmetic.prepare = [&](Value word) { return f.bitwise_and(word, 0xffffe000); };
    arithmetic.terms = 1;
  }
  Sums sums;
  if (product.has_half_sums) {
    for (const Value& word : registers_from(product.c, product.tiles_down)) {
      for (const Value& sum : unpack(word)) sums.push_back(sum);
    }
  } else {
    sums = registers_from(product.c, 2 * product.tiles_down);
  }
  sums = add_products(f, product, arithmetic, sums);
  give_from(f, product.d, product.has_half_sums ? to_halves(f, sums) : sums);
}

}  // namespace ffmafix::rules
