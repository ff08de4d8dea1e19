#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <optional>

namespace ffmafix::isa {

enum class Reg : std::uint8_t { stack_pointer = 1, zero = 255 };
enum class Pred : std::uint8_t { always = 7 };
enum class UniformReg : std::uint8_t { zero = 63 };
enum class UniformPred : std::uint8_t { always = 7 };

constexpr unsigned number(Reg reg) { return static_cast<unsigned>(reg); }
constexpr unsigned number(Pred pred) { return static_cast<unsigned>(pred); }

/// A set over all four register files. RZ, PT, URZ and UPT hold no value and are never members.
class RegisterSet {
 public:
  /// Where each register file starts in one numbering of all four.
  static constexpr unsigned kUniform = 256, kPredicates = 320, kUniformPredicates = 328,
                            kSize = 336;

  /// R0 up to, but without, R`count`.
  static constexpr RegisterSet general_below(unsigned count) {
    RegisterSet set;
    for (unsigned i = 0; i < 4 && count > 64 * i; ++i) {
      set.words_[i] = count >= 64 * (i + 1) ? ~0ULL : (1ULL << count % 64) - 1;
    }
    set.erase(Reg::zero);
    return set;
  }
  static constexpr RegisterSet all_general() {
    RegisterSet set;
    set.words_ = {~0ULL, ~0ULL, ~0ULL, ~0ULL >> 1};
    return set;
  }
  static constexpr RegisterSet all_predicates() {
    RegisterSet set;
    set.words_[kPredicates / 64] = 0x7f;
    return set;
  }
  static constexpr RegisterSet everything() {
    RegisterSet set = all_general();
    set.words_[kUniform / 64] = ~0ULL >> 1;
    set.words_[kPredicates / 64] = 0x7f7f;
    return set;
  }
  template <class... Names>
  static constexpr RegisterSet of(Names... names) {
    RegisterSet set;
    (set.insert(names), ...);
    return set;
  }

  /// The set of the one register at this place of that numbering.
  static constexpr RegisterSet at_place(unsigned place) {
    RegisterSet set;
    for_each_word(
        [&](unsigned i) { set.words_[i] = std::uint64_t{i == place / 64} << place % 64; });
    return set & everything();
  }

  template <class Name>
  constexpr void insert(Name name) {
    if (holds_value(name)) words_[bit(name) / 64] |= 1ULL << bit(name) % 64;
  }
  /// Without a branch. If `holds`, `place` must be that of a register with a value.
  constexpr void insert_place(unsigned place, bool holds = true) {
    words_[place / 64] |= std::uint64_t{holds} << place % 64;
  }
  template <class Name>
  constexpr void erase(Name name) {
    words_[bit(name) / 64] &= ~(1ULL << bit(name) % 64);
  }
  template <class Name>
  constexpr bool contains(Name name) const {
    return contains_place(bit(name));
  }
  constexpr bool contains_place(unsigned place) const {
    return (words_[place / 64] >> place % 64 & 1) != 0;
  }

  [[gnu::always_inline]] constexpr bool empty() const { return !intersects(*this); }
  [[gnu::always_inline]] constexpr bool intersects(const RegisterSet& other) const {
    std::uint64_t common = 0;
    for_each_word([&](unsigned i) { common |= words_[i] & other.words_[i]; });
    return common != 0;
  }
  [[gnu::always_inline]] constexpr bool includes(const RegisterSet& other) const {
    std::uint64_t missing = 0;
    for_each_word([&](unsigned i) { missing |= other.words_[i] & ~words_[i]; });
    return missing == 0;
  }
  constexpr unsigned general_count() const {
    unsigned count = 0;
    for (unsigned i = 0; i < 4; ++i) count += std::popcount(words_[i]);
    return count;
  }
  constexpr std::optional<Reg> lowest_general() const {
    for (unsigned i = 0; i < 4; ++i) {
      if (words_[i] != 0) return Reg(64 * i + std::countr_zero(words_[i]));
    }
    return std::nullopt;
  }
  /// The even registers of the pairs that it holds whole.
  constexpr RegisterSet pair_starts() const {
    RegisterSet starts;
    for (unsigned i = 0; i < 4; ++i)
      starts.words_[i] = words_[i] & words_[i] >> 1 & 0x5555555555555555;
    return starts;
  }
  /// One more than the highest general register's number; 0 if there is none.
  constexpr unsigned general_extent() const {
    for (unsigned i = 4; i-- > 0;) {
      if (words_[i] != 0) return 64 * i + unsigned(std::bit_width(words_[i]));
    }
    return 0;
  }
  template <class Visit>
  constexpr void for_each_general(Visit visit) const {
    for (unsigned i = 0; i < 4; ++i) {
      for (std::uint64_t rest = words_[i]; rest != 0; rest &= rest - 1) {
        visit(Reg(64 * i + std::countr_zero(rest)));
      }
    }
  }
  /// Visits each member's place in that numbering.
  template <class Visit>
  constexpr void for_each_place(Visit visit) const {
    for (unsigned i = 0; i < kWords; ++i) {
      for (std::uint64_t rest = words_[i]; rest != 0; rest &= rest - 1) {
        visit(64 * i + unsigned(std::countr_zero(rest)));
      }
    }
  }

  [[gnu::always_inline]] constexpr RegisterSet& operator|=(const RegisterSet& other) {
    for_each_word([&](unsigned i) { words_[i] |= other.words_[i]; });
    return *this;
  }
  [[gnu::always_inline]] constexpr RegisterSet& operator&=(const RegisterSet& other) {
    for_each_word([&](unsigned i) { words_[i] &= other.words_[i]; });
    return *this;
  }
  [[gnu::always_inline]] constexpr RegisterSet& operator-=(const RegisterSet& other) {
    for_each_word([&](unsigned i) { words_[i] &= ~other.words_[i]; });
    return *this;
  }
  [[gnu::always_inline]] friend constexpr RegisterSet operator|(RegisterSet a,
                                                                const RegisterSet& b) {
    return a |= b;
  }
  [[gnu::always_inline]] friend constexpr RegisterSet operator&(RegisterSet a,
                                                                const RegisterSet& b) {
    return a &= b;
  }
  [[gnu::always_inline]] friend constexpr RegisterSet operator-(RegisterSet a,
                                                                const RegisterSet& b) {
    return a -= b;
  }
  constexpr bool operator==(const RegisterSet& other) const {
    std::uint64_t differing = 0;
    for_each_word([&](unsigned i) { differing |= words_[i] ^ other.words_[i]; });
    return differing == 0;
  }

 private:
  static constexpr unsigned kWords = 6;

  /// GCC leaves such loops rolled at -O2, and they are the translator's hottest.
  template <class Visit>
  [[gnu::always_inline]] static constexpr void for_each_word(Visit visit) {
#pragma GCC unroll 6
    for (unsigned i = 0; i < kWords; ++i) visit(i);
  }

  static constexpr unsigned bit(Reg name) { return unsigned(name); }
  static constexpr unsigned bit(UniformReg name) { return kUniform + unsigned(name); }
  static constexpr unsigned bit(Pred name) { return kPredicates + unsigned(name); }
  static constexpr unsigned bit(UniformPred name) { return kUniformPredicates + unsigned(name); }
  static constexpr bool holds_value(Reg name) { return name != Reg::zero; }
  static constexpr bool holds_value(UniformReg name) { return name < UniformReg::zero; }
  static constexpr bool holds_value(Pred name) { return name < Pred::always; }
  static constexpr bool holds_value(UniformPred name) { return name < UniformPred::always; }

  std::array<std::uint64_t, kWords> words_{};
};

}  // namespace ffmafix::isa
