#include "rewriter/rules/dp4a/dp4a.hpp"

#include <algorithm>

#include "rewriter/analysis/register_use.hpp"

namespace ffmafix::rules {
namespace {

using isa::Half;
using isa::Reg;
using isa::RegisterSet;
using isa::Source;

Value dot_product(Fragment& f, const ir::Instruction& dp4a, const isa::DotProduct& product) {
  const Value wide = f.in_register(input_of(dp4a, product.a.source));
  Value narrow = input_of(dp4a, product.b.source);
  if (narrow.relocated) narrow = f.mov(narrow);
  const Signedness signedness{product.a.is_signed, product.b.is_signed};
  const Value low = widened_half(f, wide, signedness.a, Half::low);
  const Value high = widened_half(f, wide, signedness.a, Half::high);
  return add_half_dot(f, signedness, Half::high, high, narrow,
                      add_half_dot(f, signedness, Half::low, low, narrow, product.c));
}

/// Four bytes that one or more DP4As of a block read, with no fence in between.
struct PackedBytes {
  isa::DotOperand operand;
  RegisterSet registers;
  unsigned unserved = 0;  ///< of those, the ones that are still to be planned
  bool is_widened = false;

  /// A PRMT reads no constant, so that takes a MOV first.
  unsigned cost() const { return operand.source.is_reg() ? 2 : 3; }
};

struct DotSite {
  const ir::Instruction* dp4a;
  /// Into the block's PackedBytes. Nothing for one whose fragment the back end cannot share.
  std::optional<std::array<std::size_t, 2>> operands;
};

std::vector<DotSite> find_dot_sites(const ir::Block& block, std::vector<PackedBytes>& bytes) {
  std::vector<DotSite> sites;
  std::vector<std::size_t> current;
  const auto use = [&](const isa::DotOperand& operand, const ir::Instruction& dp4a) {
    auto found = std::ranges::find(current, operand, [&](auto i) { return bytes[i].operand; });
    if (found == current.end()) {
      found = current.insert(found, bytes.size());
      bytes.push_back({operand, operand.source.is_reg()
                                    ? RegisterSet::of(operand.source.reg())
                                    : dp4a.effects.reads - RegisterSet::all_general()});
    }
    ++bytes[*found].unserved;
    return *found;
  };
  for (const ir::Instruction& instruction : block.instructions) {
    if (isa::is_dp4a(instruction.word)) {
      const isa::DotProduct product = isa::decode_dot_product(instruction.word);
      sites.push_back({&instruction});
      if (isa::is_unguarded(instruction.word) && !instruction.relocated_as)
        sites.back().operands = {use(product.a, instruction), use(product.b, instruction)};
    }
    std::erase_if(current, [&](std::size_t i) {
      return bytes[i].registers.intersects(instruction.effects.writes) ||
             analysis::is_fence(instruction);
    });
  }
  return sites;
}

/// Takes the operand that is widened already, else the one that serves more for each instruction.
bool widens_second(PackedBytes& first, PackedBytes& second) {
  const bool takes_second =
      !first.is_widened &&
      (second.is_widened || second.unserved * first.cost() > first.unserved * second.cost());
  (takes_second ? second : first).is_widened = true;
  --first.unserved;
  --second.unserved;
  return takes_second;
}

}  // namespace

Value widened_half(Fragment& f, Value bytes, bool is_signed, Half half) {
  return f.emit(
      [&](Reg dest, Source x) { return isa::widen_bytes(dest, x.reg(), is_signed, half); }, bytes);
}

Value add_half_dot(Fragment& f, Signedness signedness, Half half, Value widened, Value bytes,
                   Value addend) {
  const auto encode = [&](Reg dest, Source a, Source b, Source c) {
    return isa::dp2a({dest, {a, signedness.a}, {b, signedness.b}}, half, dest, a.reg(), c);
  };
  return f.emit(encode, widened, bytes, addend);
}

void replace_dp4as(Plan& plan) {
  for (const ir::Block& block : plan.function.blocks) {
    std::vector<PackedBytes> bytes;
    for (const auto& [dp4a, operands] : find_dot_sites(block, bytes)) {
      isa::DotProduct product = isa::decode_dot_product(dp4a->word);
      if (operands && widens_second(bytes[operands->front()], bytes[operands->back()]))
        product = product.exchanged();
      Fragment f(plan.function.arch);
      f.give(product.dest, dot_product(f, *dp4a, product));
      plan.add({*dp4a->origin, std::move(f)});
    }
  }
}

}  // namespace ffmafix::rules
