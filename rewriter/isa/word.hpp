#pragma once

#include <cassert>
#include <cstdint>

namespace ffmafix::isa {

/// One instruction, as it lies in memory.
using Word = unsigned __int128;
inline constexpr unsigned kWordBytes = 16;

constexpr Word make_word(std::uint64_t low, std::uint64_t high) { return Word{high} << 64 | low; }

/// A run of at most 64 bits in a word. Decoding and encoding share each name.
struct Field {
  unsigned first, width;

  constexpr Word mask() const { return ((Word{1} << width) - 1) << first; }
  constexpr std::uint64_t get(Word word) const { return std::uint64_t((word & mask()) >> first); }
  constexpr std::int64_t get_signed(Word word) const {
    return std::int64_t(get(word) << (64 - width)) >> (64 - width);
  }
  [[nodiscard]] constexpr Word set(Word word, std::uint64_t value) const {
    assert(Word{value} >> width == 0);
    return (word & ~mask()) | (Word{value} << first);
  }
  [[nodiscard]] constexpr Word set_signed(Word word, std::int64_t value) const {
    word = (word & ~mask()) | ((Word(value) << first) & mask());
    assert(get_signed(word) == value);
    return word;
  }
};

inline constexpr Field kOperation{0, 9};
inline constexpr Field kForm{9, 3};
inline constexpr Field kOpcode{0, 12};  // operation and form
inline constexpr Field kGuard{12, 3};
inline constexpr Field kGuardNegated{15, 1};
inline constexpr Field kDest{16, 8};
inline constexpr Field kSourceA{24, 8};
inline constexpr Field kWide{32, 32};  // a register, an immediate, a constant or a uniform register
inline constexpr Field kWideRegister{32, 8};
inline constexpr Field kNarrowRegister{64, 8};
inline constexpr Field kUniformFlag{91, 1};

inline constexpr Field kStall{105, 4};
inline constexpr Field kNoYield{109, 1};
inline constexpr Field kWriteBarrier{110, 3};
inline constexpr Field kReadBarrier{113, 3};
inline constexpr Field kWaitMask{116, 6};
inline constexpr Field kReuse{122, 4};  // one flag for each of the operand slots A, B, C
inline constexpr Field kControl{105, 23};

inline constexpr unsigned kScoreboards = 6;
inline constexpr unsigned kNoBarrier = 7;

constexpr bool is_unguarded(Word word) { return kGuard.get(word) == 7 && !kGuardNegated.get(word); }
constexpr bool sets_scoreboard(Word word) {
  return kWriteBarrier.get(word) != kNoBarrier || kReadBarrier.get(word) != kNoBarrier;
}
/// With a stall of 0 an instruction issues once all earlier ones have finished, and the next once
/// it has finished itself. It needs no scoreboard.
constexpr bool drains(Word word) { return kStall.get(word) == 0; }
constexpr bool is_ffma(Word word) { return kOperation.get(word) == 0x023; }
/// IDP.4A, as opposed to the two IDP.2A.
constexpr bool is_dp4a(Word word) {
  return kOperation.get(word) == 0x026 && Field{76, 2}.get(word) == 0;
}

}  // namespace ffmafix::isa
