#include "rewriter/passes/expand.hpp"

#include "rewriter/isa/encode.hpp"
#include "rewriter/isa/latency.hpp"
#include "rewriter/passes/reuse.hpp"

namespace ffmafix::passes {
namespace {

class Expander {
 public:
  Expander(ir::Function& function, const analysis::RegisterUse& use, unsigned count,
           const Selection& selected, const Rule& rule)
      : function_(function),
        use_(use),
        count_(count),
        selected_(selected),
        rule_(rule),
        area_(function) {}

  Status run() {
    const std::size_t closing = ir::closing_block(function_);
    for (ir::BlockIndex index = 0; index < function_.blocks.size(); ++index) {
      ir::Block& block = function_.blocks[index];
      if (index == closing || function_.subroutines.contains(block.label)) place_out_of_line();
      if (selects_any(selected_, block)) {
        FFMAFIX_CHECK(expand_block(index, block));
      } else {
        output_.push_back(std::move(block));
      }
      if (!ir::falls_through(output_.back())) gap_ = output_.size();
    }
    place_out_of_line();
    if (!out_of_line_.empty())
      return fail("its code runs past the end of its section", "build or copy the file again");
    function_.blocks = std::move(output_);
    area_.finish(function_);
    return {};
  }

 private:
  Status expand_block(ir::BlockIndex index, ir::Block& block) {
    const std::vector<analysis::Point> points = use_.points(index, block);
    Spiller spiller(area_, block, points);
    std::map<std::size_t, Sequence> sequences;
    drop_reuse_for(block.instructions, selected_);
    for (std::size_t i = 0; i < points.size(); ++i) {
      const ir::Instruction& original = block.instructions[i];
      if (!selected_(original)) continue;
      Site site{block, i,           points[i], Scratch(spiller, i, original, points[i], count_),
                area_, out_of_line_};
      std::optional<Sequence> sequence = rule_(site);
      if (!sequence) return area_.no_register(original);
      sequence->replace(original);
      sequences.emplace(i, std::move(*sequence));
    }
    splice(block, spiller.finish(), sequences);
    return {};
  }

  void splice(ir::Block& block, const Spiller::Insertions& spills,
              const std::map<std::size_t, Sequence>& sequences) {
    output_.push_back({block.label});
    for (std::size_t i = 0; i <= block.instructions.size(); ++i) {
      if (const auto found = spills.find(i); found != spills.end()) {
        for (const ir::Instruction& instruction : found->second) append({{}, instruction});
      }
      if (const auto found = sequences.find(i); found != sequences.end()) {
        prepare_for(found->second.steps().front().instruction);
        for (const Sequence::Step& step : found->second.steps()) append(step);
      } else if (i < block.instructions.size()) {
        append({{}, block.instructions[i]});
      }
    }
    output_.back().table = std::move(block.table);
  }

  void append(const Sequence::Step& step) { append_step(function_, output_, step); }

  /// The code before a sequence is timed for the FP32 pipe, and the ALU needs its sources later.
  void prepare_for(const ir::Instruction& first) {
    auto& before = output_.back().instructions;
    if (!before.empty()) drop_reuse_before_insertion(before.back());
    if (first.effects.unit != isa::Unit::alu) return;
    constexpr unsigned kExtra = isa::kCrossPipeLatency - isa::kSamePipeLatency;
    if (!before.empty() && isa::is_simple(before.back().effects.unit) &&
        isa::stall_of(before.back().word) < isa::kMaxStall) {
      before.back().word =
          isa::with_stall(before.back().word, isa::stall_of(before.back().word) + kExtra);
    } else {
      before.push_back(ir::make_instruction(function_.arch,
                                            isa::with_stall(isa::nop(), kExtra, isa::Pipe::nop)));
    }
  }

  /// Puts the pending code at the last place into which no block falls: as a rule, at the end of
  /// the routine that uses it.
  void place_out_of_line() {
    if (!gap_) return;
    std::vector<ir::Block> blocks;
    for (const Sequence& sequence : std::exchange(out_of_line_, {})) {
      for (const Sequence::Step& step : sequence.steps()) append_step(function_, blocks, step);
    }
    output_.insert(output_.begin() + std::ptrdiff_t(*gap_), std::make_move_iterator(blocks.begin()),
                   std::make_move_iterator(blocks.end()));
    gap_.reset();
  }

  ir::Function& function_;
  const analysis::RegisterUse& use_;
  const unsigned count_;
  const Selection& selected_;
  const Rule& rule_;
  SpillArea area_;
  std::vector<ir::Block> output_;
  std::vector<Sequence> out_of_line_;
  std::optional<std::size_t> gap_;
};

}  // namespace

void for_each_selected(
    const ir::Function& function, const analysis::RegisterUse& use, const Selection& selected,
    const std::function<void(const ir::Instruction&, const analysis::Point&)>& visit) {
  for (ir::BlockIndex index = 0; index < function.blocks.size(); ++index) {
    const ir::Block& block = function.blocks[index];
    if (!selects_any(selected, block)) continue;
    const auto points = use.points(index, block);
    for (std::size_t i = 0; i < points.size(); ++i) {
      if (selected(block.instructions[i])) visit(block.instructions[i], points[i]);
    }
  }
}

Status expand(ir::Function& function, const analysis::RegisterUse& use, unsigned count,
              const Selection& selected, const Rule& rule) {
  return Expander(function, use, count, selected, rule).run();
}

}  // namespace ffmafix::passes
