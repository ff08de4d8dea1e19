#include "rewriter/rules/idioms/region.hpp"

#include "rewriter/rules/fragment/plan.hpp"

namespace ffmafix::rules {
namespace {

using analysis::Definition;
using isa::Opcode;

class RegionFinder {
 public:
  RegionFinder(ValueGraph& graph, Position site, std::span<const Term> inputs)
      : graph_(graph),
        site_(site),
        block_(graph.chains().function().blocks[site.block]),
        inputs_(inputs) {}

  std::optional<Region> find(Form form, analysis::GuardedLiveness& liveness) {
    if (!add_operands_of(site_.index)) return std::nullopt;
    Region region{form, &block_.instructions[site_.index]};
    std::ranges::sort(members_);
    for (const std::uint32_t member : members_) {
      if (!serves_region_alone(member, liveness)) return std::nullopt;
      region.deleted.push_back(origin_of(member));
    }
    for (const Term& input : inputs_) {
      const std::optional<isa::Source> source = source_at_site(input, region.deleted);
      if (!source) return std::nullopt;
      region.inputs.push_back(*source);
    }
    return region;
  }

 private:
  struct Holder {
    std::uint32_t reader;
    isa::Source source;
    Term term;
  };

  static bool differ_in_sign_only(const Term& a, const Term& b) { return a == b || a == -b; }

  ir::Origin origin_of(std::uint32_t index) const { return *block_.instructions[index].origin; }
  bool is_member(std::uint32_t index) const {
    return index == site_.index || std::ranges::find(members_, index) != members_.end();
  }

  bool add_operands_of(std::uint32_t index) {
    const ir::Instruction& instruction = block_.instructions[index];
    const Opcode opcode = instruction.effects.opcode;
    if (!is_one_of(opcode, {Opcode::ffma, Opcode::fadd}) || instruction.relocated_as) return false;
    const isa::Ffma decoded = isa::decode_fp32(instruction.word);
    return add_operand(index, decoded.a) &&
           (opcode == Opcode::fadd || add_operand(index, decoded.b)) &&
           add_operand(index, decoded.c);
  }

  bool add_operand(std::uint32_t reader, const isa::Source& source) {
    const Position at{site_.block, reader};
    const Term term = graph_.operand(at, source);
    if (graph_.literal_of(term)) return true;
    const auto is_term = [&](const Term& input) { return differ_in_sign_only(input, term); };
    if (std::ranges::any_of(inputs_, is_term)) {
      holders_.push_back({reader, source, term});
      return true;
    }

    if (!source.is_reg()) return false;
    const Definition found = graph_.chains().definition(at, analysis::place_of(source.reg()));
    if (found.kind != Definition::Kind::result || found.at.block != site_.block ||
        found.at.index >= reader) {
      return false;
    }
    if (is_member(found.at.index)) return true;
    members_.push_back(found.at.index);
    return add_operands_of(found.at.index);
  }

  bool serves_region_alone(std::uint32_t member, analysis::GuardedLiveness& liveness) const {
    const auto dest = isa::Reg(isa::kDest.get(block_.instructions[member].word));
    for (std::uint32_t later = member + 1; later <= site_.index; ++later) {
      const ir::Instruction& instruction = block_.instructions[later];
      if (instruction.effects.reads.contains(dest) && !is_member(later)) return false;
      if (isa::is_unguarded(instruction.word) && instruction.effects.kills().contains(dest))
        return true;
    }
    return !liveness.is_live(dest, site_.block, site_.index + 1);
  }

  std::optional<isa::Source> source_at_site(const Term& input,
                                            std::span<const ir::Origin> deleted) const {
    if (const auto bits = graph_.literal_of(input)) return isa::Source::immediate(*bits);
    for (const auto& [reader, source, term] : holders_) {
      isa::RegisterSet registers = block_.instructions[reader].effects.reads;
      registers -= isa::RegisterSet::all_predicates() | isa::RegisterSet::all_general();
      if (source.is_reg()) registers = isa::RegisterSet::of(source.reg());
      if (differ_in_sign_only(input, term) &&
          holds_until(block_, registers, origin_of(reader), origin_of(site_.index), deleted)) {
        return input == term ? source : -source;
      }
    }
    return std::nullopt;
  }

  ValueGraph& graph_;
  const Position site_;
  const ir::Block& block_;
  const std::span<const Term> inputs_;
  std::vector<std::uint32_t> members_;  // by index in the block, without the site
  std::vector<Holder> holders_;
};

}  // namespace

std::optional<Region> find_region(ValueGraph& graph, Position site, Form form,
                                  std::span<const Term> inputs,
                                  analysis::GuardedLiveness& liveness) {
  return RegionFinder(graph, site, inputs).find(form, liveness);
}

}  // namespace ffmafix::rules
