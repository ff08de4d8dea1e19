#pragma once

#include <functional>
#include <memory>
#include <span>
#include <tuple>
#include <vector>

#include "rewriter/rules/fragment/operation.hpp"

namespace ffmafix::rules {

/// What a rule puts in the place of an instruction: straight-line code on temporaries, which ends
/// with one call of `give` or `call`. The back end drops what is unused, shares what repeats, and
/// chooses order, registers and control bits. Where registers are short it keeps the written order.
///
/// The results take the replaced instruction's guard. All else runs in every active lane.
class Fragment {
 public:
  explicit Fragment(isa::Arch arch) : arch_(arch) { operations_.reserve(2); }

  isa::Arch arch() const { return arch_; }

  /// Any instruction with one result. `encode` gets that result's register, and for each operand
  /// an isa::Source, an isa::Condition, or the isa::Reg of a Pair.
  template <class Encode, class... Operands>
  Value emit(Encode encode, const Operands&... operands) {
    return Value(append(Shape::single, encode, StandIns::kResult, operands...));
  }
  template <class Encode, class... Operands>
  Pair emit_pair(Encode encode, const Operands&... operands) {
    return {.temporary = append(Shape::pair, encode, StandIns::kResult, operands...)};
  }
  template <class Encode, class... Operands>
  Predicate emit_predicate(Encode encode, const Operands&... operands) {
    return {.temporary = append(Shape::predicate, encode, StandIns::kPredicateResult, operands...)};
  }

  // These take operands of any kind, and load into a register what the instruction cannot hold.

  Value mul(Value a, Value b, isa::FloatMode mode = {});
  Value add(Value a, Value b, isa::FloatMode mode = {});
  Value sub(Value a, Value b, isa::FloatMode mode = {}) { return add(a, -b, mode); }
  /// Adds from left to right.
  Value sum(std::initializer_list<Value> terms, isa::FloatMode mode = {});
  /// With its modifiers applied, and flushed if asked. It changes no other value but a NaN.
  Value copy_float(Value value, bool flush = false);
  Predicate compare(isa::Compare compare, Value a, Value b,
                    isa::Combine combine = isa::Combine::both, Predicate other = {});

  // These work on bits, so their operands have no modifiers.

  Value mov(Value value);
  Value bitwise_and(Value value, std::uint32_t mask);
  Predicate has_any_bit(Value value, std::uint32_t mask);
  Value select(Predicate condition, Value if_true, Value if_false);

  Pair widen(Value value);
  Value narrow(Pair value, isa::Rounding rounding);
  Pair mul(Pair a, Pair b);
  Pair add(Pair a, Pair b, isa::Rounding rounding);

  /// `value` itself if it is in a register. It keeps its modifiers.
  Value in_register(Value value);

  /// If `unusual` holds in any lane, the whole warp runs what `slow` adds, so it never diverges.
  /// The values that `slow` returns then replace the temporaries `usual`; only the first of them
  /// may be a temporary. From here on only the operations of the results may read `usual`.
  void slow_path(Predicate unusual, std::initializer_list<Value> usual,
                 const std::function<std::vector<Value>()>& slow);

  void give(isa::Reg dest, Value value) { give(std::array{std::pair(dest, value)}); }
  void give(std::span<const std::pair<isa::Reg, Value>> results);

  /// For a long fragment whose written order hides its own latencies, and has no pair, predicate or
  /// slow path. It runs wholly in its site's place, so the site may be a slow instruction. With
  /// `shared` more registers than it needs, it can keep what its neighbours compute too.
  void keep_written_order(unsigned shared) { shared_ = shared; }

  /// The input through which a routine reads an argument.
  static Value parameter(unsigned index) { return isa::Reg(index); }
  /// Gives `dest` the one result of `routine`, whose code the back end writes once for many sites.
  void call(isa::Reg dest, std::shared_ptr<const Fragment> routine,
            std::initializer_list<Value> arguments);

  // For the back end.

  /// An operation that writes a given register. Results come last, in order, and nothing reads
  /// them.
  struct Result {
    isa::Reg dest;
    Temporary operation;
  };
  struct SlowPath {
    Temporary taken;
    /// Its operations. The last are moves, one into each of `patched`.
    std::size_t begin, end;
    std::vector<Temporary> patched;
  };
  struct Call {
    isa::Reg dest;
    std::shared_ptr<const Fragment> routine;
  };

  std::span<const Operation> operations() const { return operations_; }
  /// Of a call: its arguments, each with its parameter for a register.
  std::span<const Result> results() const { return {results_.data(), results_.size()}; }
  const SlowPath* slow() const { return slow_.get(); }
  const std::optional<Call>& called() const { return call_; }
  bool is_pipelined() const { return shared_.has_value(); }
  unsigned shared_registers() const { return shared_.value_or(0); }
  isa::RegisterSet inputs() const;
  /// A call, with the routine's operations in its place.
  Fragment inlined() const;
  /// A routine that finds its arguments in these registers.
  Fragment with_parameters(std::span<const isa::Reg> registers) const;

 private:
  template <class Encode, class Dest, class... Operands>
  Temporary append(Shape shape, Encode encode, Dest dest, const Operands&... operands) {
    StandIns stand_ins;
    const isa::Word word = std::apply(encode, std::tuple{dest, stand_ins.of(operands)...});
    operations_.push_back(stand_ins.resolve(arch_, word, shape));
    return Temporary(operations_.size() - 1);
  }

  Predicate in_any_lane(Predicate predicate);
  bool can_be_result(const Value& value) const;

  isa::Arch arch_;
  std::vector<Operation> operations_;
  std::vector<Result> results_;
  std::shared_ptr<const SlowPath> slow_;
  std::optional<Call> call_;
  std::optional<std::uint8_t> shared_;
};

}  // namespace ffmafix::rules
