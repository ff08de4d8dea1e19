#include "rewriter/check/original_timing.hpp"

#include <fmt/core.h>

#include "rewriter/check/clock.hpp"
#include "rewriter/check/dependences.hpp"
#include "rewriter/isa/print.hpp"
#include "rewriter/isa/shortest_distance.hpp"
#include "rewriter/isa/target_facts.hpp"
#include "rewriter/support/toolkits.hpp"

namespace ffmafix::check {
namespace {

using isa::Pipe;
using isa::RegisterSet;

/// For a quick instruction that writes no predicate.
constexpr unsigned kHorizonOfMost = 8;

Failure not_understood(const Code& code, Index index, std::string_view hazard) {
  return fail_at(offset_of(index),
                 fmt::format("the timing of the original is not understood: {} {}",
                             code.describe(index), hazard),
                 remedy_for_unknown("kernel"));
}

/// nvdisasm has LDGSTS write the predicate that it only reads.
RegisterSet results_of(const isa::Effects& effects) {
  return effects.opcode == isa::Opcode::ldgsts ? RegisterSet{} : effects.writes;
}

/// A quick look, which settles most producers.
bool may_have_reader_within(const Code& code, const Block& block, Index index, unsigned horizon) {
  const isa::Effects& producer = code[index].effects;
  const bool is_early = horizon == kHorizonOfMost;
  for (unsigned distance = 0; (distance += isa::kStall.get(code[index].word)) < horizon;) {
    if (++index == block.end) return true;
    const isa::Effects& consumer = code[index].effects;
    const bool is_far_enough =
        is_early && is_quick(consumer.unit) &&
        Cycle(distance) >= (share_pipe(producer.unit, consumer.unit) ? kWithinPipe : kAcrossPipes);
    if (!is_far_enough && producer.writes.intersects(consumer.reads)) return true;
  }
  return false;
}

Status check_distances(const Code& code, const Graph& graph, Index index) {
  const Instruction& producer = code[index];
  const isa::Effects& effects = producer.effects;
  const bool is_early =
      is_quick(effects.unit) && !effects.writes.intersects(RegisterSet::all_predicates());
  // What has a scoreboard may be waited for instead, as `check_waits` sees to.
  constexpr unsigned kUntilScoreboardIsSet = 2;
  const bool has_scoreboard = isa::kWriteBarrier.get(producer.word) != isa::kNoBarrier;
  const unsigned horizon = has_scoreboard ? kUntilScoreboardIsSet
                           : is_early     ? kHorizonOfMost
                                          : isa::kLargestShortestDistance;
  if (!may_have_reader_within(code, graph.blocks[graph.block_of[index]], index, horizon)) return {};
  Status status;
  const auto check_follower = [&](const Follower& follower) {
    const Instruction& consumer = code[follower.index];
    if (!follower.written.intersects(consumer.effects.reads)) return;
    const RegisterSet shared = follower.written & consumer.effects.reads;
    const unsigned needed =
        isa::shortest_distance(code.arch, effects, consumer.effects, consumer.word, shared);
    if (follower.distance >= needed || may_exclude_each_other(producer.word, consumer.word)) return;
    status = not_understood(
        code, follower.index,
        fmt::format("reads {} {} cycles after {}, where {} are needed", isa::print(shared),
                    follower.distance, code.describe(index), needed));
  };
  for_each_follower(code, graph, as_producer(code, index), horizon, check_follower);
  return status;
}

/// The accesses of queued instructions that no wait has ended yet.
class Queues {
 public:
  /// Describes the hazard, if the instruction has one.
  std::optional<std::string> issue(isa::Arch arch, const Instruction& instruction) {
    if (isa::drains(instruction.word)) {
      pending_.clear();
      busy_ = {};
      return std::nullopt;
    }
    const isa::Effects& effects = instruction.effects;
    if (const unsigned awaited = scoreboards_awaited(instruction); awaited != 0)
      end_if([&](const Accesses& each) { return (each.scoreboards & awaited) != 0; });
    // A barrier passes through the queue of the memory instructions.
    if (effects.pipe == Pipe::barrier) {
      end_if([](const Accesses& each) {
        return !each.are_writes && isa::read_in_order(each.pipe, Pipe::shared_memory);
      });
    }
    if (busy_.intersects(effects.reads) || busy_.intersects(effects.writes)) {
      if (auto hazard = find_hazard(instruction)) return hazard;
    }
    if (instruction.finishes_late && is_queued(arch, instruction)) enqueue(instruction);
    return std::nullopt;
  }

  /// Keeps what is pending on both paths. Hand-assembled code has single paths without a
  /// wait, which a rewrite only makes longer.
  void meet(const Queues& other) {
    std::array<RegisterSet, 2> theirs;
    for (const Accesses& accesses : other.pending_)
      theirs[accesses.are_writes] |= accesses.registers;
    for (Accesses& accesses : pending_) accesses.registers &= theirs[accesses.are_writes];
    busy_ &= other.busy_;
    end_if([](const Accesses& each) { return each.registers.empty(); });
  }

 private:
  struct Accesses {
    Pipe pipe;
    bool are_writes, are_guarded;
    unsigned scoreboards;  ///< a wait for any of them ends these
    RegisterSet registers;

    bool ends_with(const Accesses& other) const {
      return scoreboards == other.scoreboards && pipe == other.pipe &&
             are_writes == other.are_writes && are_guarded == other.are_guarded;
    }
  };

  static unsigned scoreboard_in(isa::Field field, isa::Word word) {
    return field.get(word) < isa::kScoreboards ? 1U << field.get(word) : 0;
  }

  /// DEPBAR.LE leaves the youngest holders of its scoreboard running; the emulator counts those.
  static unsigned scoreboards_awaited(const Instruction& instruction) {
    constexpr isa::Field kListed{32, 6}, kListedAfterRegister{38, 6}, kCounted{44, 3},
        kCounts{47, 1};
    const isa::Word word = instruction.word;
    const auto mask = unsigned(isa::kWaitMask.get(word));
    if (instruction.effects.opcode != isa::Opcode::depbar) return mask;
    const bool by_register =
        (instruction.effects.reads - RegisterSet::all_predicates()) != RegisterSet{};
    return mask | unsigned((by_register ? kListedAfterRegister : kListed).get(word)) |
           (kCounts.get(word) != 0 ? scoreboard_in(kCounted, word) : 0);
  }

  static bool is_queued(isa::Arch arch, const Instruction& instruction) {
    const isa::TargetFacts& facts = isa::facts_of(arch);
    if (instruction.effects.pipe == Pipe::tensor && facts.dmma_wait_is_optional) return false;
    return instruction.effects.unit == isa::Unit::variable ||
           (instruction.effects.unit == isa::Unit::fp64 && facts.fp64_has_scoreboards) ||
           isa::sets_scoreboard(instruction.word);
  }

  template <class Predicate>
  void end_if(const Predicate& has_ended) {
    if (std::erase_if(pending_, has_ended) == 0) return;
    busy_ = {};
    for (const Accesses& accesses : pending_) busy_ |= accesses.registers;
  }

  std::optional<std::string> find_hazard(const Instruction& instruction) const {
    const isa::Effects& effects = instruction.effects;
    const RegisterSet results = results_of(effects);
    for (const Accesses& earlier : pending_) {
      if (earlier.are_guarded && !isa::is_unguarded(instruction.word)) continue;
      const bool in_order = earlier.are_writes ? isa::write_in_order(earlier.pipe, effects.pipe)
                                               : isa::read_in_order(earlier.pipe, effects.pipe);
      // The arithmetic pipes that some chips queue hand their results on by themselves.
      const bool is_forwarded =
          in_order && (effects.pipe == Pipe::fp16 || effects.pipe == Pipe::fp16_mma ||
                       effects.pipe == Pipe::fp64 || effects.pipe == Pipe::tensor ||
                       effects.pipe == Pipe::warpgroup);
      const auto describe = [&](std::string_view verb, const RegisterSet& registers) {
        return fmt::format("{} {} without a wait for the instruction that {} it", verb,
                           isa::print(registers & earlier.registers),
                           earlier.are_writes ? "writes" : "reads");
      };
      if (earlier.are_writes && !is_forwarded && earlier.registers.intersects(effects.reads))
        return describe("reads", effects.reads);
      if (!in_order && earlier.registers.intersects(results))
        return describe("overwrites", results);
    }
    return std::nullopt;
  }

  void enqueue(const Instruction& instruction) {
    const isa::Effects& effects = instruction.effects;
    const unsigned when_written = scoreboard_in(isa::kWriteBarrier, instruction.word);
    const unsigned when_read = scoreboard_in(isa::kReadBarrier, instruction.word) | when_written;
    if (when_read != 0) {
      bool has_changed = false;
      for (Accesses& earlier : pending_) {
        const unsigned covering =
            earlier.are_writes ? isa::write_in_order(earlier.pipe, effects.pipe) ? when_written : 0
            : isa::read_in_order(earlier.pipe, effects.pipe) ? when_read
                                                             : 0;
        has_changed = has_changed || (covering & ~earlier.scoreboards) != 0;
        earlier.scoreboards |= covering;
      }
      if (has_changed) join_equals();
    }
    const bool is_guarded = !isa::is_unguarded(instruction.word);
    // An atomic's predicate is known once its address has been read, and predicates and uniform
    // registers are read at issue.
    const RegisterSet results = results_of(effects);
    const RegisterSet early = effects.pipe == Pipe::global_memory
                                  ? results & RegisterSet::all_predicates()
                                  : RegisterSet{};
    add({effects.pipe, true, is_guarded, when_written, results - early});
    add({effects.pipe, false, is_guarded, when_read,
         (effects.reads - results) & RegisterSet::all_general()});
  }

  void add(const Accesses& accesses) {
    if (accesses.registers.empty()) return;
    busy_ |= accesses.registers;
    const auto same = std::ranges::find_if(
        pending_, [&](const Accesses& each) { return each.ends_with(accesses); });
    if (same == pending_.end()) return pending_.push_back(accesses);
    same->registers |= accesses.registers;
  }

  void join_equals() {
    for (std::size_t i = pending_.size(); i-- > 1;) {
      for (std::size_t j = 0; j < i; ++j) {
        if (!pending_[j].ends_with(pending_[i])) continue;
        pending_[j].registers |= pending_[i].registers;
        pending_.erase(pending_.begin() + std::ptrdiff_t(i));
        break;
      }
    }
  }

  std::vector<Accesses> pending_;
  RegisterSet busy_;
};

/// One pass in the order of the code: the first time round a loop is a path like any other.
Status check_waits(const Code& code, const Graph& graph) {
  std::vector<std::optional<Queues>> at_entry(graph.blocks.size());
  for (Index index = 0; index < graph.blocks.size(); ++index) {
    const Block& block = graph.blocks[index];
    if (!block.is_reachable) continue;
    Queues queues = std::move(at_entry[index]).value_or(Queues{});
    for (Index i = block.first; i < block.end; ++i) {
      if (const auto hazard = queues.issue(code.arch, code[i]))
        return not_understood(code, i, *hazard);
    }
    if (block.calls) queues = {};  // the callee may do the waiting
    // Hand-assembled code has BRA.U without a predicate, and takes it for a plain jump.
    const Instruction& last = code[block.end - 1];
    const bool jumps = last.flow == isa::Flow::jump && last.effects.reads.empty();
    for (const Index& next : block.successors) {
      if (next <= index || (jumps && graph.blocks[next].first != last.target)) continue;
      if (at_entry[next]) {
        at_entry[next]->meet(queues);
      } else if (&next == &block.successors.back()) {
        at_entry[next] = std::exchange(queues, {});
      } else {
        at_entry[next] = queues;
      }
    }
  }
  return {};
}

}  // namespace

Status check_original_timing(const Code& code, const Graph& graph) {
  for (const Block& block : graph.blocks) {
    for (Index i = block.first; block.is_reachable && i < block.end; ++i) {
      const isa::Effects& effects = code[i].effects;
      if (!effects.writes.empty() && effects.opcode != isa::Opcode::ldgsts)
        FFMAFIX_CHECK(check_distances(code, graph, i));
    }
  }
  return check_waits(code, graph);
}

}  // namespace ffmafix::check
