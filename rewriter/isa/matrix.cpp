#include "rewriter/isa/matrix.hpp"

#include <array>

#include "rewriter/isa/decode.hpp"

namespace ffmafix::isa {
namespace {

constexpr Field kIsDeep{75, 1};
/// Negations, sparse metadata and all modifiers, among them a uniform predicate that is 0 for UPT.
constexpr Word kOptions = Field{40, 24}.mask() | Field{72, 33}.mask();

/// Whether `word` sets none of `kOptions` but these.
constexpr bool has_only(Word word, std::initializer_list<Field> allowed) {
  Word rest = word & kOptions;
  for (const Field field : allowed) rest &= ~field.mask();
  return rest == 0;
}

bool read_imma(Word word, MatrixProduct& product) {
  constexpr Field kColumnMajorB{74, 1}, kSignedA{76, 1}, kSignedB{78, 1}, kSaturates{82, 1},
      kIsTall{86, 1};
  product.tiles_down = 1 + unsigned(kIsTall.get(word));
  product.tiles_deep = 1 + unsigned(kIsDeep.get(word));
  product.a_is_signed = kSignedA.get(word) != 0;
  product.b_is_signed = kSignedB.get(word) != 0;
  product.saturates = kSaturates.get(word) != 0;
  return has_only(word, {kColumnMajorB, kIsDeep, kSignedA, kSignedB, kSaturates, kIsTall}) &&
         kColumnMajorB.get(word) != 0 && product.tiles_deep <= product.tiles_down;
}

bool read_hmma(Word word, MatrixProduct& product) {
  constexpr Field kFloatSums{76, 1}, kIsFourDeep{78, 1}, kBf16{82, 1}, kTf32{83, 1};
  product.has_half_sums = kFloatSums.get(word) == 0;
  if (kTf32.get(word) != 0) {
    product.factors = Factors::tf32;
    product.tiles_deep = 2 - unsigned(kIsFourDeep.get(word));
    return has_only(word, {kFloatSums, kIsFourDeep, kTf32}) && !product.has_half_sums;
  }
  product.factors = kBf16.get(word) != 0 ? Factors::bf16 : Factors::f16;
  product.tiles_deep = 1 + unsigned(kIsDeep.get(word));
  return has_only(word, {kFloatSums, kIsDeep, kBf16}) &&
         (product.factors == Factors::f16 || !product.has_half_sums);
}

/// An operation, if it has one of `any_of` set or that is 0. The first row that fits counts.
struct TensorKind {
  unsigned operation;
  Word any_of;
  std::string_view name;
};

constexpr TensorKind kTensorKinds[] = {
    {0x036, 0, "HMMA.884"},
    {0x037, Field{72, 1}.mask(), "sparse IMMA"},
    {0x037, Field{83, 2}.mask(), "4-bit IMMA"},
    {0x037, 0, "other IMMA"},
    {0x03c, Field{73, 1}.mask(), "sparse HMMA"},
    {0x03c, 0, "other HMMA"},
    {0x03d, 0, "BMMA"},
    {0x03f, 0, "DMMA"},
    {0x07a, 0, "QMMA"},
    {0x1f0, 0, "HGMMA"},
    {0x1f1, 0, "IGMMA"},
    {0x1f2, 0, "BGMMA"},
    {0x1f3, 0, "QGMMA"},
};

constexpr auto kIsTensorOperation = [] {
  std::array<bool, 1 << kOperation.width> is_tensor{};
  for (const TensorKind& kind : kTensorKinds) is_tensor[kind.operation] = true;
  return is_tensor;
}();

}  // namespace

std::optional<MatrixProduct> decode_matrix_product(Word word) {
  if (!may_be_matrix_product(word)) return std::nullopt;
  MatrixProduct product{Reg(kDest.get(word)), Reg(kSourceA.get(word)), Reg(kWideRegister.get(word)),
                        Reg(kNarrowRegister.get(word))};
  const bool is_dense =
      kOpcode.get(word) == kImmaOpcode ? read_imma(word, product) : read_hmma(word, product);
  return is_dense && product.d != Reg::zero ? std::optional(product) : std::nullopt;
}

std::string_view other_tensor_kind(Arch arch, Word word) {
  const std::uint64_t operation = kOperation.get(word);
  if (!kIsTensorOperation[operation] || decode_matrix_product(word)) return {};
  // On sm_90 the operation of Volta's HMMA is a VIADD.
  const std::optional<Effects> effects = decode_effects(arch, word);
  if (effects && effects->unit != Unit::tensor && effects->unit != Unit::warpgroup) return {};
  for (const TensorKind& kind : kTensorKinds) {
    if (kind.operation == operation && (kind.any_of == 0 || (word & kind.any_of) != 0))
      return kind.name;
  }
  return {};
}

}  // namespace ffmafix::isa
