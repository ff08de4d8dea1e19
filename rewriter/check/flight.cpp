#include "rewriter/check/flight.hpp"

#include <algorithm>

namespace ffmafix::check {
namespace {

template <class Visit>
void for_each_bit(unsigned mask, Visit visit) {
  for (; mask != 0; mask &= mask - 1) visit(unsigned(std::countr_zero(mask)));
}

}  // namespace

using isa::kScoreboards;
using isa::RegisterSet;

Flight& Flight::operator=(const Flight& other) {
  if (this == &other) return *this;
  all_ = other.all_;
  in_use_ = other.in_use_;
  for_each_bit(in_use_, [&](unsigned i) { pending_[i] = other.pending_[i]; });
  return *this;
}

Flight::Pending& Flight::use(std::uint64_t scoreboard) {
  Pending& pending = pending_[scoreboard];
  if ((in_use_ >> scoreboard & 1) == 0) pending = {kNone, kNone};
  in_use_ |= 1U << scoreboard;
  return pending;
}

void Flight::end(unsigned scoreboards) {
  in_use_ &= ~scoreboards;
  all_ = {kNone, kNone};
  for_each_bit(in_use_, [&](unsigned i) {
    all_.reads |= pending_[i].reads;
    all_.writes |= pending_[i].writes;
  });
}

void Flight::add(const Instruction& instruction) {
  const isa::Effects& effects = instruction.effects;
  if (isa::drains(instruction.word) && effects.unit != isa::Unit::warpgroup) return;
  const auto when_written =
      std::min<std::uint64_t>(isa::kWriteBarrier.get(instruction.word), kScoreboards);
  const std::uint64_t read_barrier = isa::kReadBarrier.get(instruction.word);
  if (!effects.writes.empty()) {
    use(when_written).writes |= effects.writes;
    all_.writes |= effects.writes;
  }
  RegisterSet reads = RegisterSet::all_general();
  (reads &= effects.reads) -= effects.writes;
  if (reads.empty()) return;
  use(read_barrier < kScoreboards ? read_barrier : when_written).reads |= reads;
  all_.reads |= reads;
}

void Flight::remove(const RegisterSet& arrived, const RegisterSet& overwritten) {
  const auto reduce = [&](Pending& pending) {
    pending.reads -= overwritten;
    (pending.writes -= overwritten) -= arrived;
  };
  reduce(all_);
  for_each_bit(in_use_, [&](unsigned i) {
    reduce(pending_[i]);
    if (pending_[i].reads.empty() && pending_[i].writes.empty()) in_use_ &= ~(1U << i);
  });
}

bool Flight::merge(const Flight& other) {
  bool grew = false;
  for_each_bit(other.in_use_, [&](unsigned i) {
    Pending& pending = use(i);
    const Pending& theirs = other.pending_[i];
    if (pending.reads.includes(theirs.reads) && pending.writes.includes(theirs.writes)) return;
    pending.reads |= theirs.reads;
    pending.writes |= theirs.writes;
    grew = true;
  });
  if (!grew) return false;
  all_.reads |= other.all_.reads;
  all_.writes |= other.all_.writes;
  return true;
}

}  // namespace ffmafix::check
