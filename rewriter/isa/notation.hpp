#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "rewriter/isa/word.hpp"

// The notation of tables/opcodes.txt, which docs/instruction-tables.md describes. The table is
// compiled in, so its readers assert where others would return an error.

namespace ffmafix::isa {

/// Removes and returns what precedes the first `separator`, or all of `text`.
std::string_view take_until(std::string_view& text, char separator);

/// A decimal number, or a hexadecimal one after `0x`.
std::uint64_t read_integer(std::string_view text);

/// A value scattered over a word, least significant bits first: `16-23,34-81`.
class BitList {
 public:
  BitList() = default;
  explicit BitList(std::string_view text);

  unsigned width() const { return width_; }
  std::uint64_t get(Word word) const {
    std::uint64_t value = 0;
    for (unsigned i = count_; i-- > 0;) {
      const Run run = runs_[i];
      value = value << run.width | (std::uint64_t(word >> run.first) & ((1ULL << run.width) - 1));
    }
    return value;
  }
  /// Stores the low `width()` bits of `value`.
  [[nodiscard]] Word set(Word word, std::uint64_t value) const;
  Word mask() const { return set(0, ~0ULL); }
  /// Nothing unless its bits are one run.
  std::optional<Field> as_field() const {
    return count_ == 1 ? std::optional(Field{runs_[0].first, runs_[0].width}) : std::nullopt;
  }

 private:
  struct Run {
    std::uint8_t first, width;
  };
  std::array<Run, 7> runs_{};
  std::uint8_t count_ = 0, width_ = 0;
};

enum class NumberKind : std::uint8_t {
  reg,
  uniform_reg,
  pred,
  uniform_pred,
  pred_mask,  ///< a bit for each of P0 to P6
  uniform_pred_mask,
  hex,
  signed_hex,
  relative,  ///< bytes from the next instruction
  f16,
  bf16,
  f32,
  f64,  ///< the upper half of a binary64
};

/// A register or an immediate in a word: `R 16-23`, `signed 40-53 *4`.
struct Number {
  explicit Number(std::string_view text);

  bool is_signed() const { return kind == NumberKind::signed_hex || kind == NumberKind::relative; }
  bool is_float() const { return kind >= NumberKind::f16; }
  /// A register's number, an integer's value or a float's bits.
  std::int64_t get(Word word) const {
    std::uint64_t raw = bits.get(inverted ? ~word : word);
    if (is_signed() && (raw >> (bits.width() - 1)) != 0) raw |= ~0ULL << bits.width();
    return std::int64_t(raw * scale + bias);
  }
  /// Nothing if the field cannot hold `value`.
  std::optional<Word> set(Word word, std::int64_t value) const;

  NumberKind kind = NumberKind::hex;
  bool inverted = false;
  BitList bits;
  std::uint32_t scale = 1, bias = 0;
};

/// A small number that depends on modifiers: `73-75=1/1/1/1/1/2/4/?`, or just `1`.
class Lookup {
 public:
  explicit Lookup(std::string_view text);

  /// Nothing where no valid instruction has these modifiers.
  std::optional<unsigned> get(Word word) const {
    const std::uint8_t entry = entries_[bits_.get(word)];
    return entry == kInvalid ? std::nullopt : std::optional<unsigned>(entry);
  }
  /// Nothing if it depends on a modifier.
  std::optional<unsigned> constant() const { return bits_.width() == 0 ? get(0) : std::nullopt; }

 private:
  static constexpr std::uint8_t kInvalid = 255;
  BitList bits_;
  std::vector<std::uint8_t> entries_;
};

/// A part of an instruction's text: a literal, a number, or a choice such as `<77=/.SAT>`.
struct Piece {
  std::optional<Number> number;
  BitList bits;              ///< which of `entries` applies; a literal has one entry and no bits
  std::string_view entries;  ///< separated by `/`, with `?` for an invalid value

  std::optional<std::string_view> entry(Word word) const;
};

std::vector<Piece> read_pieces(std::string_view text);

}  // namespace ffmafix::isa
