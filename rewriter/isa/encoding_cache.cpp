#include "rewriter/isa/encoding_cache.hpp"

#include <algorithm>

namespace ffmafix::isa {
namespace {

constexpr unsigned kModifierBits = 10;
static_assert(std::size(kModifierNames) < 1U << kModifierBits);
constexpr unsigned kMostHeadModifiers = 6, kMostSuffixes = 2;

std::uint64_t packed(const Modifiers& modifiers) {
  std::uint64_t bits = 0;
  for (const Modifier modifier : modifiers) bits = bits << kModifierBits | (modifier.index() + 1);
  return bits;
}

bool can_be_packed(const Operand& operand) {
  return operand.name.empty() && operand.suffixes.size() <= kMostSuffixes &&
         operand.predicate < 8 && operand.bank < 32;
}

/// All but its value.
std::uint64_t packed(const Operand& operand) {
  std::uint64_t bits = packed(operand.suffixes);
  const auto add = [&](auto value, unsigned width) { bits = bits << width | unsigned(value); };
  add(operand.kind, 4);
  add(operand.reg, 8);
  add(operand.uniform, 8);
  add(operand.descriptor.has_value(), 1);
  add(operand.descriptor.value_or(UniformReg::zero), 8);
  add(operand.negated, 1);
  add(operand.inverted, 1);
  add(operand.absolute, 1);
  add(operand.predicate, 3);
  add(operand.bank, 5);
  return bits;
}

}  // namespace

EncodingCache::Key::Key(Arch arch, const Mnemonic& mnemonic, std::span<const Operand> operands) {
  if (operands.size() > kMostOperands || mnemonic.modifiers.size() > kMostHeadModifiers ||
      !std::ranges::all_of(operands, can_be_packed)) {
    return;
  }
  append(sm_number(arch) << 8 | unsigned(mnemonic.opcode));
  append(packed(mnemonic.modifiers));
  for (const Operand& operand : operands) {
    append(packed(operand));
    append(std::uint64_t(operand.value));
  }
}

void EncodingCache::Key::append(std::uint64_t part) {
  parts_[size_++] = part;
  hash_ = (std::rotl(hash_, 23) ^ part) * 0x9e3779b97f4a7c15;
}

bool EncodingCache::Key::operator==(const Key& other) const {
  return hash_ == other.hash_ && size_ == other.size_ && parts_ == other.parts_;
}

const Word* EncodingCache::find(const Key& key) const {
  for (const Entry& entry : std::span(entries_).subspan(slot_of(key), kProbes)) {
    if (entry.state.load(std::memory_order_acquire) == State::ready && entry.key == key)
      return &entry.word;
  }
  return nullptr;
}

void EncodingCache::insert(const Key& key, Word word) {
  if (key.size_ == 0) return;
  for (Entry& entry : std::span(entries_).subspan(slot_of(key), kProbes)) {
    State expected = State::empty;
    if (!entry.state.compare_exchange_strong(expected, State::being_written)) continue;
    entry.word = word;
    entry.key = key;
    entry.state.store(State::ready, std::memory_order_release);
    return;
  }
}

}  // namespace ffmafix::isa
