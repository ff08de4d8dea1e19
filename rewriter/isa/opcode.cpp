#include "rewriter/isa/opcode.hpp"

namespace ffmafix::isa {
namespace {

constexpr std::string_view kMnemonics[] = {
#include "opcode_mnemonics.inc"
};
static_assert(std::ranges::is_sorted(kMnemonics));

}  // namespace

std::string_view mnemonic_of(Opcode opcode) { return kMnemonics[unsigned(opcode)]; }

std::optional<Opcode> opcode_named(std::string_view mnemonic) {
  const auto* found = std::ranges::lower_bound(kMnemonics, mnemonic);
  if (found == std::end(kMnemonics) || *found != mnemonic) return std::nullopt;
  return Opcode(found - std::begin(kMnemonics));
}

}  // namespace ffmafix::isa
