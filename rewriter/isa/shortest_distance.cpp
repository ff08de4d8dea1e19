#include "rewriter/isa/shortest_distance.hpp"

#include <algorithm>

#include "rewriter/isa/target_facts.hpp"

namespace ffmafix::isa {
namespace {

using Pipes = std::uint32_t;

template <class... Members>
constexpr Pipes any_of(Members... pipes) {
  return ((Pipes{1} << unsigned(pipes)) | ...);
}

using enum Pipe;
constexpr Pipes kAnyPipe = ~Pipes{0};
constexpr Pipes kMultiplier = any_of(fp32, imad), kArithmetic = kMultiplier | any_of(alu);
constexpr Pipes kMemory = any_of(shared_memory, global_memory);
constexpr Pipes kQueued =
    kMemory | any_of(constant_memory, texture, special_function, special_register);

struct Distance {
  Pipes from, to;
  unsigned before_ampere, since_ampere;
};

// In each table the first row that fits holds, and a pair without a row may be adjacent.
constexpr Distance kThroughRegister[] = {
    {kMultiplier, kMultiplier, 4, 4},
    {any_of(alu), any_of(alu), 4, 4},
    {any_of(imad), any_of(alu), 4, 5},  // 4 in hand-assembled code
    {kArithmetic, kArithmetic, 5, 5},
    {kArithmetic, any_of(imad_wide), 2, 2},  // it reads its addend late
    {kArithmetic, any_of(fp16), 6, 5},
    {kArithmetic, any_of(fp64, fp16_mma), 6, 6},
    {kArithmetic, any_of(tensor), 6, 7},
    {kArithmetic, kMemory, 8, 5},
    {kArithmetic, kQueued | any_of(branch, to_uniform), 6, 4},
    {any_of(imad_wide, vote), kArithmetic | kQueued, 3, 3},
    {any_of(fp16), any_of(fp16), 4, 4},
    {any_of(fp16), kArithmetic | kQueued, 6, 4},
    {any_of(fp64, fp16_mma), kArithmetic, 9, 10},
    {any_of(fp64, fp16_mma), kAnyPipe, 4, 4},
    {any_of(tensor), kArithmetic | kQueued, 8, 8},
    {kQueued, kAnyPipe, 2, 2},  // a wait sees a scoreboard only then
};

constexpr Distance kThroughPredicate[] = {
    {any_of(alu), any_of(alu), 4, 4},
    {any_of(alu), kMultiplier | any_of(imad_wide), 5, 5},
    {any_of(alu, fp16, fp64), any_of(vote, uniform_move, branch), 12, 13},
    {any_of(imad, imad_wide, fp16, fp64), kArithmetic, 4, 4},
};

constexpr Distance kThroughGuard[] = {
    {any_of(alu, imad, imad_wide, fp16, fp64, vote), kAnyPipe, 12, 13},
};

constexpr Distance kThroughUniform[] = {
    {any_of(uniform), kArithmetic, 6, 6},
    {any_of(uniform), kQueued, 9, 9},
    {any_of(uniform), any_of(uniform), 4, 4},
};

// What ptxas keeps beyond those. These hold for a predicate too, unless it is needed at issue.
constexpr Distance kCompiled[] = {
    {any_of(imad), any_of(imad_wide), 3, 2},
    {kArithmetic | any_of(vote), any_of(imad_wide, fp16), 3, 3},
    {kMultiplier, kMultiplier, 4, 4},
    {any_of(alu, vote), any_of(alu), 4, 4},
    {kArithmetic | any_of(vote), kArithmetic, 5, 5},
    {kArithmetic | any_of(vote), any_of(fp64, fp16_mma), 6, 6},
    {kArithmetic | any_of(vote), kMemory, 8, 5},
    {kArithmetic | any_of(vote), kAnyPipe, 6, 4},
    {any_of(fp64), any_of(fp64), 8, 6},
    {any_of(fp64, fp16_mma), kAnyPipe, 6, 6},
    {any_of(tensor), kArithmetic | kQueued, 10, 12},
    {any_of(uniform_move), kAnyPipe, 2, 1},
    {kAnyPipe, kAnyPipe, 2, 2},
};

constexpr Distance kCompiledAtIssue[] = {{kAnyPipe, kAnyPipe, 12, 13}};

template <std::size_t kRows>
unsigned look_up(const Distance (&table)[kRows], Arch arch, Pipe from, Pipe to) {
  for (const Distance& row : table) {
    if ((row.from & any_of(from)) != 0 && (row.to & any_of(to)) != 0)
      return facts_of(arch).latencies == Latencies::volta ? row.before_ampere : row.since_ampere;
  }
  return 0;
}

}  // namespace

unsigned shortest_distance(Arch arch, const Effects& producer, const Effects& consumer,
                           Word consumer_word, const RegisterSet& shared) {
  const Pipe from = producer.pipe, to = consumer.pipe;
  if (shared.intersects(RegisterSet::all_predicates())) {
    const bool guards =
        consumer.unit != Unit::uniform && shared.contains(Pred(kGuard.get(consumer_word)));
    return guards ? look_up(kThroughGuard, arch, from, to)
                  : look_up(kThroughPredicate, arch, from, to);
  }
  return shared.intersects(RegisterSet::all_general()) ? look_up(kThroughRegister, arch, from, to)
                                                       : look_up(kThroughUniform, arch, from, to);
}

unsigned shortest_compiled_distance(Arch arch, const Effects& producer, const Effects& consumer,
                                    Word consumer_word, const RegisterSet& shared) {
  const RegisterSet predicates = shared & RegisterSet::all_predicates();
  const bool is_guard =
      consumer.unit != Unit::uniform && shared.contains(Pred(kGuard.get(consumer_word)));
  const bool decides =
      !predicates.empty() && is_one_of(consumer.opcode, {Opcode::vote, Opcode::bra});
  unsigned cycles = is_guard || decides
                        ? look_up(kCompiledAtIssue, arch, producer.pipe, consumer.pipe)
                        : look_up(kCompiled, arch, producer.pipe, consumer.pipe);
  for (const RegisterSet& part : {predicates, shared - predicates}) {
    if (!part.empty())
      cycles = std::max(cycles, shortest_distance(arch, producer, consumer, consumer_word, part));
  }
  return cycles;
}

bool write_in_order(Pipe earlier, Pipe later) {
  const auto is_fp64 = [](Pipe pipe) { return pipe == fp64 || pipe == fp16_mma; };
  return (earlier == later && earlier != other) || (is_fp64(earlier) && is_fp64(later));
}

bool read_in_order(Pipe earlier, Pipe later) {
  return write_in_order(earlier, later) ||
         ((kMemory & any_of(earlier)) != 0 && (kMemory & any_of(later)) != 0);
}

}  // namespace ffmafix::isa
