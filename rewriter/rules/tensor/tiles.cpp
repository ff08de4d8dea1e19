#include "rewriter/rules/tensor/tiles.hpp"

namespace ffmafix::rules {
namespace {

using isa::Reg;
using isa::Source;

constexpr unsigned kQuad = 4, kWholeWarp = 31;

/// Two of a kind: tiles of rows, or a lane's columns.
template <class T>
using Both = boost::container::static_vector<T, 2>;

/// The words that a lane multiplies in one step.
struct Words {
  Both<Value> rows, columns;
};

/// Lane q of each quad has columns 2q and 2q + 1 of the sums. In turn t it multiplies word q ^ t of
/// each tile's rows: A's is in lane q ^ t of its own quad, and that of column n of B in lane q ^ t
/// of quad n. So turn 0 needs no shuffle of A.
class TileShuffles {
 public:
  TileShuffles(Fragment& f, const isa::MatrixProduct& product, const TileArithmetic& arithmetic)
      : f_(f), product_(product) {
    const Value lane = instruction(f, "S2R", {isa::Operand::named("SR_LANEID")});
    first_source_ =
        instruction(f, "IMAD", {2 * kQuad + 1, Reg::zero}, f.bitwise_and(lane, kQuad - 1));
    for (const Value& word : registers_from(product.a, product.tiles_down * product.tiles_deep))
      a_.push_back(arithmetic.prepare(word));
    for (const Value& word : registers_from(product.b, product.tiles_deep))
      b_.push_back(arithmetic.prepare(word));
  }

  unsigned steps() const { return kQuad * product_.tiles_deep; }

  /// Works out the lanes from which `step` takes B.
  void address(unsigned step) {
    if (step % product_.tiles_deep != 0) return;
    for (unsigned column = 0; column < sources_.size(); ++column) {
      const std::uint32_t flipped = kQuad * column + step / product_.tiles_deep;
      sources_[column] = flipped == 0
                             ? first_source_
                             : logic(f_, kFirst ^ kSecond, first_source_, immediate(flipped));
    }
  }

  Words fetch(unsigned step) {
    const unsigned turn = step / product_.tiles_deep, tile = step % product_.tiles_deep;
    const auto from_neighbour = [&](Reg dest, Source word) {
      return *isa::encode(f_.arch(), "SHFL.BFLY",
                          {isa::Pred::always, dest, word, turn, kWholeWarp});
    };
    const auto from_lane = [&](Reg dest, Source word, Source lane) {
      return *isa::encode(f_.arch(), "SHFL.IDX", {isa::Pred::always, dest, word, lane, kWholeWarp});
    };
    Words words;
    for (unsigned down = 0; down < product_.tiles_down; ++down) {
      const Value own = a_[tile * product_.tiles_down + down];
      words.rows.push_back(turn == 0 ? own : f_.emit(from_neighbour, own));
    }
    for (const Value& source : sources_)
      words.columns.push_back(f_.emit(from_lane, b_[tile], source));
    return words;
  }

 private:
  Fragment& f_;
  const isa::MatrixProduct& product_;
  Sums a_, b_;
  Value first_source_;
  std::array<Value, 2> sources_;
};

}  // namespace

/// New code has one scoreboard, so a step's shuffles issue just after the wait for the last step's,
/// and run during that step's arithmetic.
Sums add_products(Fragment& f, const isa::MatrixProduct& product, const TileArithmetic& arithmetic,
                  Sums sums) {
  TileShuffles shuffles(f, product, arithmetic);
  shuffles.address(0);
  Words words = shuffles.fetch(0);
  unsigned values_of_a = 0;
  for (unsigned next = 1; next <= shuffles.steps(); ++next) {
    if (next < shuffles.steps()) shuffles.address(next);
    Both<Unpacked> rows, columns;
    for (const Value& word : words.rows) rows.push_back(arithmetic.unpack_a(word));
    for (const Value& word : words.columns) columns.push_back(arithmetic.unpack_b(word));
    if (next < shuffles.steps()) words = shuffles.fetch(next);
    for (unsigned term = 0; term < arithmetic.terms; ++term)
      arithmetic.accumulate(term, {rows.data(), rows.size()}, {columns.data(), columns.size()},
                            sums);
    values_of_a += rows.size() * rows.front().size();
  }
  // Neighbouring instructions mostly have one operand in common, and all have the lanes.
  f.keep_written_order(values_of_a + 2 * kQuad);
  return sums;
}

Sums registers_from(Reg first, unsigned count) {
  Sums registers;
  for (unsigned i = 0; i < count; ++i)
    registers.push_back(first == Reg::zero ? first : Reg(number(first) + i));
  return registers;
}

void give_from(Fragment& f, Reg first, const Sums& values) {
  std::vector<std::pair<Reg, Value>> results;
  for (const Value& value : values)
    results.emplace_back(Reg(number(first) + results.size()), value);
  f.give(results);
}

Value logic(Fragment& f, unsigned table, Value first, Value second, Value third) {
  const auto encode = [&](Reg dest, Source x, Source y, Source z) {
    const isa::Operand middle = y.is_reg() ? isa::Operand(y) : isa::Operand(y.bits);
    return *isa::encode(f.arch(), "LOP3.LUT",
                        {dest, x, middle, z, table & 0xff, !isa::Condition{}});
  };
  return f.emit(encode, first, second, third);
}

}  // namespace ffmafix::rules
