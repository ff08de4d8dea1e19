#pragma once

#include <algorithm>
#include <array>
#include <cassert>
#include <cstdint>
#include <optional>
#include <string_view>

#include "rewriter/isa/opcode.hpp"

// Modifiers are written as nvdisasm spells them, since many are no identifiers: "64", "4A". The
// compiler turns each literal into its number in the tables, and rejects one that they lack.

namespace ffmafix::isa {

inline constexpr std::string_view kModifierNames[] = {
#include "modifier_names.inc"
};

/// A word that follows a dot, in an instruction's head or in an operand: "FTZ", "H0_H0".
class Modifier {
 public:
  constexpr Modifier() = default;
  consteval Modifier(const char* name) : Modifier(named(name).value()) {}

  static constexpr std::optional<Modifier> named(std::string_view name) {
    const auto* found = std::lower_bound(kModifierNames, std::end(kModifierNames), name);
    if (found == std::end(kModifierNames) || *found != name) return std::nullopt;
    Modifier modifier;
    modifier.index_ = std::uint16_t(found - kModifierNames);
    return modifier;
  }

  constexpr std::string_view name() const { return kModifierNames[index_]; }
  constexpr unsigned index() const { return index_; }
  constexpr bool operator==(const Modifier&) const = default;

 private:
  std::uint16_t index_ = 0;
};

/// Modifiers in nvdisasm's order.
class Modifiers {
 public:
  constexpr Modifiers() = default;
  /// From "WIDE.U32".
  consteval Modifiers(const char* dotted) : Modifiers(named(dotted).value()) {}

  static constexpr std::optional<Modifiers> named(std::string_view dotted) {
    Modifiers list;
    while (!dotted.empty()) {
      const std::string_view name = dotted.substr(0, dotted.find('.'));
      const std::optional<Modifier> modifier = Modifier::named(name);
      if (!modifier || list.size_ == kCapacity) return std::nullopt;
      list.push_back(*modifier);
      dotted.remove_prefix(std::min(name.size() + 1, dotted.size()));
    }
    return list;
  }

  constexpr const Modifier* begin() const { return items_.data(); }
  constexpr const Modifier* end() const { return items_.data() + size_; }
  constexpr unsigned size() const { return size_; }
  constexpr bool has(Modifier modifier) const {
    return std::find(begin(), end(), modifier) != end();
  }
  constexpr void push_back(Modifier modifier) {
    assert(size_ < kCapacity);
    items_[size_++] = modifier;
  }
  constexpr void append(const Modifiers& more) {
    for (const Modifier modifier : more) push_back(modifier);
  }
  constexpr bool operator==(const Modifiers&) const = default;

 private:
  static constexpr unsigned kCapacity = 15;

  std::array<Modifier, kCapacity> items_{};
  std::uint16_t size_ = 0;
};

/// An opcode with its modifiers: "IMAD.WIDE.U32". It has none of nvdisasm's aliases, as IMAD.MOV.
struct Mnemonic {
  Opcode opcode;
  Modifiers modifiers;

  constexpr Mnemonic(Opcode opcode, const Modifiers& modifiers = {})
      : opcode(opcode), modifiers(modifiers) {}
  consteval Mnemonic(const char* text) : opcode(Opcode::nop) {
    const std::string_view whole = text;
    const std::size_t dot = whole.find('.');
    opcode = opcode_named(whole.substr(0, dot)).value();
    if (dot != std::string_view::npos) modifiers = Modifiers::named(whole.substr(dot + 1)).value();
  }

  /// With `more` after its own modifiers, if `condition` holds.
  [[nodiscard]] constexpr Mnemonic with(const Modifiers& more, bool condition = true) const {
    Mnemonic longer = *this;
    if (condition) longer.modifiers.append(more);
    return longer;
  }
};

}  // namespace ffmafix::isa
