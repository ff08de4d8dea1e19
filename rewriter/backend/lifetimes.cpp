#include "rewriter/backend/lifetimes.hpp"

#include <algorithm>

#include <boost/container/small_vector.hpp>

#include "rewriter/isa/latency.hpp"

namespace ffmafix::backend {
namespace {

using rules::Fragment;
using rules::Shape;
using rules::Temporary;

/// The moves that end a slow path write registers that exist already.
bool is_patch(const Fragment& fragment, std::size_t operation) {
  const Fragment::SlowPath* slow = fragment.slow();
  return is_on_slow_path(fragment, operation) && operation >= slow->end - slow->patched.size();
}

std::vector<bool> find_needed(const Fragment& fragment) {
  const auto operations = fragment.operations();
  std::vector<bool> needed(operations.size());
  if (const Fragment::SlowPath* slow = fragment.slow()) {
    needed[std::size_t(slow->taken)] = true;
    for (const Temporary patched : slow->patched) needed[std::size_t(patched)] = true;
  }
  for (std::size_t i = operations.size(); i-- > 0;) {
    if (!needed[i] && !is_result(fragment, i) && !is_patch(fragment, i)) continue;
    for (const rules::Operand& operand : operations[i].operands) {
      if (operand.is_temporary()) needed[std::size_t(operand.temporary)] = true;
    }
  }
  return needed;
}

void find_ends(const Fragment& fragment, InOrder& order) {
  const auto operations = fragment.operations();
  const auto last = unsigned(order.lifetimes.size());
  std::vector<unsigned> position(operations.size(), last), end(operations.size());
  for (unsigned i = 0; i < last; ++i) position[std::size_t(order.lifetimes[i].temporary)] = i;
  for (std::size_t i = 0; i < operations.size(); ++i) {
    if (position[i] == last && !is_result(fragment, i) && !is_patch(fragment, i)) continue;
    for (const rules::Operand& operand : operations[i].operands) {
      if (!operand.is_temporary()) continue;
      unsigned& read_until = end[std::size_t(operand.temporary)];
      read_until = std::max(read_until, position[i]);
    }
  }
  if (const Fragment::SlowPath* slow = fragment.slow()) {
    end[std::size_t(slow->taken)] = order.slow_begin;
    for (const Temporary patched : slow->patched) end[std::size_t(patched)] = last;
  }
  for (Lifetime& lifetime : order.lifetimes) lifetime.end = end[std::size_t(lifetime.temporary)];
}

struct Interval {
  unsigned start, end;
};
/// The lifetimes that each slot has so far.
using Slots = std::vector<boost::container::small_vector<Interval, 12>>;

/// Gives each temporary of `shape` the first slot that is free for its whole life.
void fill_slots(const Fragment& fragment, Shape shape, InOrder& order, Slots& taken) {
  const unsigned width = shape == Shape::pair ? 2 : 1;
  for (unsigned start = 0; start < order.lifetimes.size(); ++start) {
    Lifetime& lifetime = order.lifetimes[start];
    if (fragment.operations()[std::size_t(lifetime.temporary)].shape != shape) continue;
    const auto overlaps = [&](const auto& other) {
      return other.start < lifetime.end && start < other.end;
    };
    while (lifetime.slot < taken.size() && std::ranges::any_of(taken[lifetime.slot], overlaps))
      lifetime.slot += width;
    taken.resize(std::max<std::size_t>(taken.size(), lifetime.slot + width));
    for (unsigned part = 0; part < width; ++part)
      taken[lifetime.slot + part].push_back({start, lifetime.end});
  }
}

InOrder order_of(const Fragment& fragment, bool with_main_path) {
  const std::vector<bool> needed = find_needed(fragment);
  InOrder order;
  order.lifetimes.reserve(needed.size());
  for (const bool slow : {false, true}) {
    if (slow) order.slow_begin = order.lifetimes.size();
    for (std::size_t i = 0; i < needed.size() && (slow || with_main_path); ++i) {
      if (needed[i] && is_on_slow_path(fragment, i) == slow)
        order.lifetimes.push_back({Temporary(i)});
    }
  }
  find_ends(fragment, order);
  Slots registers, predicates;
  registers.reserve(order.lifetimes.size());
  fill_slots(fragment, Shape::pair, order, registers);
  order.demand.pairs = registers.size() / 2;
  fill_slots(fragment, Shape::single, order, registers);
  order.demand.singles = registers.size() - std::size_t{2} * order.demand.pairs;
  fill_slots(fragment, Shape::predicate, order, predicates);
  order.demand.predicates = predicates.size();
  return order;
}

}  // namespace

InOrder in_order(const Fragment& fragment) { return order_of(fragment, true); }

InOrder slow_path_in_order(const Fragment& fragment) { return order_of(fragment, false); }

bool is_lone(const Fragment& fragment) {
  const auto operations = fragment.operations();
  return operations.size() == 2 && fragment.results().size() == 1 && !fragment.called() &&
         operations[0].shape == Shape::single && isa::is_simple(operations[0].unit) &&
         operations[1].reads(Temporary{0});
}

bool is_result(const Fragment& fragment, std::size_t operation) {
  return std::ranges::find(fragment.results(), Temporary(operation),
                           &Fragment::Result::operation) != fragment.results().end();
}

bool is_on_slow_path(const Fragment& fragment, std::size_t operation) {
  const Fragment::SlowPath* slow = fragment.slow();
  return slow != nullptr && operation >= slow->begin && operation < slow->end;
}

}  // namespace ffmafix::backend
