#include <algorithm>

#include "rewriter/emulator/execution.hpp"
#include "rewriter/emulator/floating_point.hpp"
#include "rewriter/emulator/operations.hpp"

namespace ffmafix::emulator {
namespace {

using u32 = std::uint32_t;
using u64 = std::uint64_t;

std::int64_t extend(u32 value, bool is_signed) {
  return is_signed ? std::int64_t{std::int32_t(value)} : value;
}

/// A term of a sum. A negated one is `~value + 1`, so that subtracting zero carries.
u64 term(u32 value, const isa::Operand& operand) {
  return operand.negated || operand.inverted ? u64{~value} + operand.negated : value;
}

void move(Execution& x) {
  if (x.operand_count() > 2 && x.operand(2).value != 0xf) return x.unsupported();
  x.write_part(0, 0, x.raw(1));
}

void move_to_uniform(Execution& x) { x.write_part(-2, 0, x.raw(-1)); }

void select(Execution& x) {
  const Lanes a = x.raw(1), b = x.raw(2);
  const Mask first = x.condition(3);
  x.write(0, [&](unsigned l) { return has_lane(first, l) ? a[l] : b[l]; });
}

void add_two(Execution& x) {
  const Lanes a = x.integers(1), b = x.integers(2);
  x.write(0, [&](unsigned l) { return a[l] + b[l]; });
}

void add_three(Execution& x) {
  PerLane<u64> sums{};
  for (int position = 3; position < 6; ++position) {
    const Lanes values = x.raw(position);
    const isa::Operand& operand = x.operand(position);
    for_each_lane(x.active, [&](unsigned l) { sums[l] += term(values[l], operand); });
  }
  for (int position = 6; position < x.operand_count(); ++position) {
    for_each_lane(x.condition(position), [&](unsigned l) { ++sums[l]; });
  }
  x.write(0, [&](unsigned l) { return u32(sums[l]); });
  x.write_condition(2, lanes_where(x.active, [&](unsigned l) { return sums[l] >> 32 > 1; }));
  x.write_condition(1, lanes_where(x.active, [&](unsigned l) { return sums[l] >> 32 > 0; }));
}

void multiply_add(Execution& x) {
  const Mask carry = x.has("X") ? x.condition(-1) : 0;
  if (!x.has("WIDE") && !x.has("HI")) {
    const Lanes a = x.integers(1), b = x.integers(2), c = x.integers(3);
    return x.write(0, [&](unsigned l) { return a[l] * b[l] + c[l] + has_lane(carry, l); });
  }
  const bool is_signed = !x.has("U32");
  const Lanes a = x.integers(2), b = x.integers(3);
  const auto c = x.raw_pairs(4);
  const bool negated = x.operand(4).negated, inverted = negated || x.operand(4).inverted;
  const auto sum = [&](unsigned l) {
    const u64 product = u64(extend(a[l], is_signed)) * u64(extend(b[l], is_signed));
    return static_cast<unsigned __int128>(product) + (inverted ? ~c[l] : c[l]) + negated +
           has_lane(carry, l);
  };
  if (x.has("WIDE")) {
    x.write(0, [&](unsigned l) { return u64(sum(l)); });
  } else {
    x.write(0, [&](unsigned l) { return u32(sum(l) >> 32); });
  }
  x.write_condition(1, lanes_where(x.active, [&](unsigned l) { return sum(l) >> 64 != 0; }));
}

void shift_and_add(Execution& x) {
  const bool high = x.has("HI"), extends = x.has("SX32"), has_upper = high && !extends;
  const Lanes a = x.raw(2), b = x.raw(3), upper = has_upper ? x.raw(4) : Lanes{};
  const unsigned shift = x.operand(has_upper ? 5 : 4).value & 31;
  const Mask carry = x.has("X") ? x.condition(-1) : 0;
  const auto sum = [&](unsigned l) {
    const u64 shifted = (u64{upper[l]} << 32 | u64(extend(a[l], extends))) << shift;
    return term(u32(high ? shifted >> 32 : shifted), x.operand(2)) + term(b[l], x.operand(3)) +
           has_lane(carry, l);
  };
  x.write(0, [&](unsigned l) { return u32(sum(l)); });
  x.write_condition(1, lanes_where(x.active, [&](unsigned l) { return sum(l) >> 32 != 0; }));
}

void funnel_shift(Execution& x) {
  const Lanes low = x.raw(1), count = x.raw(2), high = x.raw(3);
  const unsigned width = x.has("U64") || x.has("S64") ? 64 : 32;
  const bool wraps = x.has("W"), left = x.has("L"), is_signed = x.has("S32") || x.has("S64");
  const unsigned result_at = x.has("HI") ? 32 : 0;
  x.write(0, [&](unsigned l) {
    const unsigned n = wraps ? count[l] % width : std::min(count[l], width);
    const auto pair = static_cast<unsigned __int128>(extend(high[l], is_signed)) << 32 | low[l];
    return u32((left ? pair << n : pair >> n) >> result_at);
  });
}

u32 look_up(u32 a, u32 b, u32 c, u64 table) {
  u32 result = 0;
  for (unsigned row = 0; row < 8; ++row) {
    if ((table >> row & 1) != 0)
      result |= (row & 4 ? a : ~a) & (row & 2 ? b : ~b) & (row & 1 ? c : ~c);
  }
  return result;
}

void logic(Execution& x) {
  const Lanes a = x.raw(2), b = x.raw(3), c = x.raw(4);
  const u64 table = x.operand(5).value;
  Lanes result;
  for (unsigned l = 0; l < kWarpSize; ++l) result[l] = look_up(a[l], b[l], c[l], table);
  const Mask nonzero = lanes_where(x.active, [&](unsigned l) { return result[l] != 0; });
  x.write_condition(0, x.has("PAND") ? nonzero & x.condition(6) : nonzero | x.condition(6));
  x.write_part(1, 0, result);
}

void predicate_logic(Execution& x) {
  const Mask a = x.condition(2), b = x.condition(3), c = x.condition(4);
  x.write_condition(1, look_up(a, b, c, x.operand(6).value));
  x.write_condition(0, look_up(a, b, c, x.operand(5).value));
}

void integer_set_predicate(Execution& x) {
  const Lanes a = x.raw(2), b = x.raw(3);
  const Comparison holds(x.step.instruction);
  const bool is_signed = !x.has("U32"), has_lower_words = x.has("EX");
  const Mask lower_words = has_lower_words ? x.condition(5) : 0;
  const Mask result = lanes_where(x.active, [&](unsigned l) {
    if (has_lower_words && a[l] == b[l]) return has_lane(lower_words, l);
    return holds(extend(a[l], is_signed), extend(b[l], is_signed));
  });
  x.write_comparison(result, 4);
}

/// The minimum where the last operand holds, else the maximum.
Lanes extremes(Execution& x, Lanes a, const Lanes& b) {
  const Mask minimum = x.condition(-1);
  const bool is_signed = !x.has("U32");
  for_each_lane(x.active, [&](unsigned l) {
    if ((extend(b[l], is_signed) < extend(a[l], is_signed)) == has_lane(minimum, l)) a[l] = b[l];
  });
  return a;
}

void min_max(Execution& x) { x.write_part(0, 0, extremes(x, x.raw(-3), x.raw(-2))); }

void min_max_of_three(Execution& x) {
  x.write_part(0, 0, extremes(x, extremes(x, x.raw(1), x.raw(2)), x.raw(3)));
}

void add_then_min_max(Execution& x) {
  Lanes sums = x.integers(1);
  std::ranges::transform(sums, x.integers(2), sums.begin(), std::plus());
  x.write_part(0, 0, extremes(x, sums, x.raw(3)));
}

void absolute(Execution& x) {
  const Lanes a = x.raw(1);
  x.write(0, [&](unsigned l) { return u32(std::abs(extend(a[l], true))); });
}

void absolute_difference(Execution& x) {
  const Lanes a = x.raw(-3), b = x.raw(-2), c = x.raw(-1);
  const bool is_signed = !x.has("U32");
  x.write(0, [&](unsigned l) {
    return u32(std::abs(extend(a[l], is_signed) - extend(b[l], is_signed)) + c[l]);
  });
}

void dot_product(Execution& x) {
  const auto& modifiers = x.step.instruction.modifiers;  // they end in the types of A and B
  if (modifiers.size() < 2) return x.unsupported();
  const isa::Modifier a_type = modifiers.end()[-2], b_type = modifiers.end()[-1];
  const bool a_signed = a_type == "S8" || a_type == "S16", b_signed = b_type == "S8";
  const unsigned terms = x.has("4A") ? 4 : 2, first_byte = x.has("HI") ? 2 : 0;
  const auto field = [](u32 word, unsigned index, unsigned bits, bool is_signed) {
    return u32(extend(word >> index * bits << (32 - bits), is_signed) >> (32 - bits));
  };
  const Lanes a = x.raw(1), b = x.raw(2), c = x.integers(3);
  x.write(0, [&](unsigned l) {
    u32 sum = c[l];
    for (unsigned i = 0; i < terms; ++i) {
      sum += field(a[l], i, 32 / terms, a_signed) * field(b[l], first_byte + i, 8, b_signed);
    }
    return sum;
  });
}

void permute_bytes(Execution& x) {
  const Lanes low = x.raw(1), selector = x.raw(2), high = x.raw(3);
  x.write(0, [&](unsigned l) {
    u32 result = 0;
    for (unsigned i = 0; i < 4; ++i) {
      const unsigned choice = selector[l] >> 4 * i & 15;
      const u32 byte = (u64{high[l]} << 32 | low[l]) >> 8 * (choice & 7) & 0xff;
      result |= (choice < 8 ? byte : (byte >> 7) * 0xff) << 8 * i;
    }
    return result;
  });
}

void count_ones(Execution& x) {
  const Lanes a = x.integers(1);
  x.write(0, [&](unsigned l) { return std::popcount(a[l]); });
}

void reverse_bits(Execution& x) {
  const Lanes a = x.raw(1);
  x.write(0, [&](unsigned l) {
    return lanes_where(kAllLanes, [&](unsigned bit) { return has_lane(a[l], 31 - bit); });
  });
}

void find_leading_one(Execution& x) {
  Lanes a = x.integers(2);
  for_each_lane(x.has("U32") ? 0 : x.active,
                [&](unsigned l) { a[l] ^= u32(extend(a[l], true) >> 32); });
  const bool as_shift = x.has("SH");
  x.write(0, [&](unsigned l) {
    return a[l] == 0 ? -1 : as_shift ? std::countl_zero(a[l]) : 31 - std::countl_zero(a[l]);
  });
  x.write_condition(1, lanes_where(x.active, [&](unsigned l) { return a[l] != 0; }));
}

unsigned bit_count(u32 count, bool wraps) { return wraps ? count % 32 : std::min(count, 32U); }

void bit_mask(Execution& x) {
  const Lanes first = x.raw(1), width = x.raw(2);
  const bool wraps = x.has("W");
  x.write(0, [&](unsigned l) {
    return u32(((1ULL << bit_count(width[l], wraps)) - 1) << bit_count(first[l], wraps));
  });
}

void extend_field(Execution& x) {
  const Lanes a = x.raw(1), width = x.raw(2);
  const bool wraps = x.has("W"), is_signed = !x.has("U32");
  x.write(0, [&](unsigned l) {
    const unsigned unused = 32 - bit_count(width[l], wraps);
    return u32(extend(u32(u64{a[l]} << unused), is_signed) >> unused);
  });
}

template <class Named>
unsigned byte_shift(const Named& named) {
  return named.has("B1") ? 8 : named.has("B2") ? 16 : named.has("B3") ? 24 : 0;
}

void predicates_to_register(Execution& x) {
  const bool is_uniform = x.operand(1).name == "UPR";
  const Lanes old = x.raw(2), chosen = x.raw(3);
  const unsigned shift = byte_shift(x);
  x.write(0, [&](unsigned l) {
    const u32 set = lanes_where(0x7f, [&](unsigned p) {
      return is_uniform ? x.warp.uniform_predicates[p] : has_lane(x.warp.predicates[p], l);
    });
    const u32 mask = (chosen[l] & 0xff) << shift;
    return (old[l] & ~mask) | (set << shift & mask);
  });
}

void register_to_uniform_predicates(Execution& x) {
  const unsigned lane = first_lane(x.active);
  const u32 bits = x.raw(1)[lane] >> byte_shift(x.operand(1)), chosen = x.raw(2)[lane];
  for_each_lane(chosen & 0x7f,
                [&](unsigned p) { x.warp.uniform_predicates[p] = has_lane(bits, p); });
}

void register_to_predicates(Execution& x) {
  const Lanes bits = x.raw(1), chosen = x.raw(2);
  const unsigned shift = byte_shift(x.operand(1));
  for (unsigned p = 0; Mask & predicate : x.warp.predicates) {
    const Mask changed = lanes_where(x.active, [&](unsigned l) { return has_lane(chosen[l], p); });
    predicate = (predicate & ~changed) |
                lanes_where(changed, [&](unsigned l) { return has_lane(bits[l], shift + p); });
    ++p;
  }
}

constexpr Operation kIntegerOperations[] = {
    {Opcode::mov, move, ""},
    {Opcode::r2ur, move_to_uniform, ""},
    {Opcode::sel, select, ""},
    {Opcode::viadd, add_two, ""},
    {Opcode::iadd3, add_three, "X"},
    {Opcode::imad, multiply_add, "WIDE HI U32 X"},
    {Opcode::lea, shift_and_add, "HI X SX32"},
    {Opcode::shf, funnel_shift, "L R W HI U32 S32 U64 S64"},
    {Opcode::lop3, logic, "LUT PAND"},
    {Opcode::plop3, predicate_logic, "LUT SIGN"},
    {Opcode::isetp, integer_set_predicate, "F LT EQ LE GT NE GE T U32 AND OR XOR EX"},
    {Opcode::imnmx, min_max, "U32"},
    {Opcode::vimnmx, min_max, "U32"},
    {Opcode::vimnmx3, min_max_of_three, "U32"},
    {Opcode::viaddmnmx, add_then_min_max, "U32"},
    {Opcode::iabs, absolute, ""},
    {Opcode::vabsdiff, absolute_difference, "U32"},
    {Opcode::idp, dot_product, "4A 2A LO HI S8 U8 S16 U16"},
    {Opcode::prmt, permute_bytes, ""},
    {Opcode::popc, count_ones, ""},
    {Opcode::brev, reverse_bits, ""},
    {Opcode::flo, find_leading_one, "U32 SH"},
    {Opcode::bmsk, bit_mask, "W"},
    {Opcode::sgxt, extend_field, "W U32"},
    {Opcode::p2r, predicates_to_register, "B1 B2 B3"},
    {Opcode::r2p, register_to_predicates, "B1 B2 B3"},
    {Opcode::up2ur, predicates_to_register, "B1 B2 B3"},
    {Opcode::ur2up, register_to_uniform_predicates, "B1 B2 B3"},
};

}  // namespace

std::span<const Operation> integer_operations() { return kIntegerOperations; }

}  // namespace ffmafix::emulator
