#include "tests/timing/mining.hpp"

#include <unordered_map>
#include <unordered_set>

#include <fmt/core.h>

#include "rewriter/check/dependences.hpp"
#include "rewriter/isa/instruction.hpp"
#include "tests/support/must.hpp"

namespace ffmafix::test {
namespace {

using isa::Pipe;
using isa::RegisterSet;

enum Dependence : std::uint8_t {
  kRegister,
  kPredicate,
  kGuard,
  kUniform,
  kOverwrite,
  kOverwriteOfSource
};
constexpr const char* kDependenceNames[] = {"register", "predicate",         "guard",
                                            "uniform",  "write-after-write", "write-after-read"};

constexpr const char* kPipeNames[] = {"fp32",
                                      "imad",
                                      "imad-wide",
                                      "alu",
                                      "fp16",
                                      "fp16-mma",
                                      "fp64",
                                      "tensor",
                                      "warpgroup",
                                      "vote",
                                      "uniform",
                                      "uniform-move",
                                      "to-uniform",
                                      "memory",
                                      "memory",
                                      "constant",
                                      "texture",
                                      "special-function",
                                      "special-register",
                                      "barrier",
                                      "branch",
                                      "nop",
                                      "other"};
static_assert(std::size(kPipeNames) == unsigned(Pipe::other) + 1);

/// Each shape and type of a tensor instruction takes its own time.
std::string tensor_name(isa::Arch arch, isa::Word word) {
  const isa::Instruction instruction = isa::decode(arch, word).value();
  std::string name(isa::mnemonic_of(instruction.opcode));
  for (const isa::Modifier each : instruction.modifiers) {
    const std::string modifier(each.name());
    if (std::isdigit(modifier[0]) != 0 || modifier == "SP" || modifier == "F16" ||
        modifier == "F32" || modifier == "TF32" || modifier.starts_with("STEP")) {
      name += "." + modifier;
    }
  }
  return name;
}

/// Beyond this many cycles nothing depends on stalls. Queued instructions have scoreboards instead.
unsigned horizon_of(const isa::Effects& producer) {
  if (producer.pipe == Pipe::tensor) return 48;
  const bool is_queued = producer.unit == isa::Unit::variable && producer.pipe != Pipe::fp16;
  return is_queued || producer.unit == isa::Unit::control ? 2 : 16;
}

/// Which stalls occur is left to chance in the rarer pipes, so those that stall alike are one
/// class.
std::string_view stall_class_of(std::uint64_t own_class) {
  const Pipe pipe = own_class < std::size(kPipeNames) ? Pipe(own_class) : Pipe::tensor;
  if (pipe == Pipe::tensor || pipe >= Pipe::barrier)
    return pipe == Pipe::nop ? "fixed" : kPipeNames[unsigned(pipe)];
  return isa::is_arithmetic(pipe) ? "fixed" : "queued";
}

class Miner {
 public:
  void add(const check::Code& code, const check::Graph& graph) {
    arch_ = code.arch;
    for (const check::Block& block : graph.blocks) {
      for (check::Index i = block.first; block.is_reachable && i < block.end; ++i) {
        note_control(code[i]);
        check::for_each_follower(code, graph, check::as_producer(code, i),
                                 horizon_of(code[i].effects), [&](const check::Follower& follower) {
                                   note_dependences(code[i], code[follower.index], follower);
                                 });
      }
    }
  }

  std::pair<isa::Arch, Timing> finish() const {
    Timing timing;
    for (const auto& [key, cycles] : distances_) {
      timing.note_distance(fmt::format("{} {} {}", kDependenceNames[key >> 32],
                                       names_[key >> 16 & 0xffff], names_[key & 0xffff]),
                           cycles);
    }
    for (const std::uint64_t key : controls_) {
      const std::string& name = names_[key >> 32];
      const isa::Word word = isa::kControl.set(0, key & 0xffffffff);
      const auto flag = [](bool is_set, const char* text) { return is_set ? text : ""; };
      timing.patterns.insert(fmt::format("{} stall={}{}{}", stall_class_of(key >> 32),
                                         isa::kStall.get(word),
                                         flag(isa::kNoYield.get(word) == 0, ",yield"),
                                         flag(isa::kReuse.get(word) != 0, ",reuse")));
      timing.patterns.insert(fmt::format("{} reuse={}", name, isa::kReuse.get(word)));
      timing.patterns.insert(
          fmt::format("{} scoreboards={}{}{}", name, flag(isa::kWaitMask.get(word) != 0, "B"),
                      flag(isa::kReadBarrier.get(word) != isa::kNoBarrier, "R"),
                      flag(isa::kWriteBarrier.get(word) != isa::kNoBarrier, "W")));
    }
    return {arch_, timing};
  }

 private:
  std::uint64_t class_of(const check::Instruction& instruction) {
    if (instruction.effects.pipe != Pipe::tensor) return std::uint64_t(instruction.effects.pipe);
    constexpr isa::Field kModifiers{72, 20};
    const auto [entry, is_new] = tensor_classes_.try_emplace(
        isa::kOpcode.get(instruction.word) << 32 | kModifiers.get(instruction.word), names_.size());
    if (is_new) names_.push_back(tensor_name(arch_, instruction.word));
    return entry->second;
  }

  void note_control(const check::Instruction& instruction) {
    controls_.insert(class_of(instruction) << 32 | isa::kControl.get(instruction.word));
  }

  void note_dependences(const check::Instruction& producer, const check::Instruction& consumer,
                        const check::Follower& follower) {
    const isa::Effects& effects = consumer.effects;
    const auto note = [&](Dependence kind) {
      if (check::may_exclude_each_other(producer.word, consumer.word)) return;
      const std::uint64_t key =
          std::uint64_t{kind} << 32 | class_of(producer) << 16 | class_of(consumer);
      unsigned& shortest = distances_.try_emplace(key, follower.distance).first->second;
      shortest = std::min(shortest, follower.distance);
    };
    if (follower.read.intersects(effects.writes)) note(kOverwriteOfSource);
    if (!follower.written.intersects(effects.reads)) {
      if (follower.written.intersects(effects.writes)) note(kOverwrite);
      return;
    }
    const RegisterSet shared = follower.written & effects.reads;
    const RegisterSet general = shared & RegisterSet::all_general();
    const RegisterSet predicates = shared & RegisterSet::all_predicates();
    if (!general.empty()) note(kRegister);
    if (!predicates.empty())
      note(shared.contains(isa::Pred(isa::kGuard.get(consumer.word))) ? kGuard : kPredicate);
    if (shared != (general | predicates)) note(kUniform);
  }

  isa::Arch arch_{};
  std::vector<std::string> names_{std::begin(kPipeNames), std::end(kPipeNames)};
  std::unordered_map<std::uint64_t, std::uint64_t> tensor_classes_;
  std::unordered_map<std::uint64_t, unsigned> distances_;  // by dependence and the two classes
  std::unordered_set<std::uint64_t> controls_;             // class and control bits
};

}  // namespace

std::pair<isa::Arch, Timing> mine_timing(ByteView cubin) {
  Miner miner;
  must(check::for_each_function(cubin, [&](const check::Code& code, const check::Graph& graph) {
    miner.add(code, graph);
    return Status{};
  }));
  return miner.finish();
}

std::vector<std::string> departures_from_evidence(ByteView stock, ByteView rewritten) {
  auto [arch, known] = mine_timing(stock);
  if (known.patterns.empty()) return {};  // it holds no code
  known.merge(committed_evidence().at(arch));
  std::vector<std::string> found = departures(mine_timing(rewritten).second, known);
  for (std::string& departure : found) departure.insert(0, fmt::format("sm_{} ", sm_number(arch)));
  return found;
}

}  // namespace ffmafix::test
