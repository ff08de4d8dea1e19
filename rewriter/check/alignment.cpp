#include "rewriter/check/alignment.hpp"

#include <algorithm>
#include <set>

#include "rewriter/check/addresses.hpp"

namespace ffmafix::check {
namespace {

using isa::Flow;

class Aligner {
 public:
  Aligner(const Versions& versions, Evaluator& evaluator, bool looks_ahead)
      : looks_ahead_(looks_ahead),
        versions_(versions),
        graph_(versions.graph),
        evaluator_(evaluator),
        address_loads_(find_address_loads(versions.original, versions.graph)),
        claimed_(versions.original.size(), kNowhere) {}

  /// Code at the seam of two blocks may belong to either, and a branch further on may decide that
  /// otherwise than we guessed. The second round knows all branches.
  Result<Alignment> run(const std::vector<Claim>& claims) {
    FFMAFIX_CHECK(claim({0, entry()}));
    for (const Claim& given : claims) FFMAFIX_CHECK(claim(given));
    FFMAFIX_CHECK(walk_all());
    if (guessed_wrong()) FFMAFIX_CHECK(walk_all());
    FFMAFIX_CHECK(check_address_loads());
    FFMAFIX_CHECK(check_pointer_targets());
    return std::move(result_);
  }

 private:
  /// Where pointers must keep their values, the code starts with a branch past their targets.
  Index entry() const {
    const bool has_landing =
        versions_.rewritten.is_plain_jump(0) && !versions_.original.is_plain_jump(0);
    return has_landing ? versions_.rewritten[0].target : 0;
  }

  Status claim(Claim place) {
    Index& known = claimed_[place.original];
    if (place.rewritten == kNowhere || (known != kNowhere && known != place.rewritten)) {
      return fail_at(offset_of(place.original),
                     "a branch or a table of the rewrite misses this instruction");
    }
    known = place.rewritten;
    if (graph_.blocks[graph_.block_of[place.original]].is_reachable)
      pending_.insert(graph_.block_of[place.original]);
    return {};
  }

  bool guessed_wrong() const {
    return std::ranges::any_of(graph_.blocks, [&](const Block& block) {
      const Index start = result_.start[block.first], claimed = claimed_[block.first];
      return start != kNowhere && claimed != kNowhere && start != claimed;
    });
  }

  Status walk_all() {
    const std::vector<Index> nowhere(versions_.original.size(), kNowhere);
    result_ = {nowhere, nowhere, std::vector<Trace>(graph_.blocks.size())};
    for (Index block = 0; block < graph_.blocks.size(); ++block) {
      if (graph_.blocks[block].is_reachable && claimed_[graph_.blocks[block].first] != kNowhere)
        pending_.insert(block);
    }
    while (!pending_.empty()) {
      const Index block = pending_.extract(pending_.begin()).value();
      if (result_.traces[block].empty()) FFMAFIX_CHECK(walk(block));
    }
    return {};
  }

  Index start_of(Index first) const {
    return result_.start[first] != kNowhere ? result_.start[first] : claimed_[first];
  }

  Status walk(Index index) {
    const Block& block = graph_.blocks[index];
    const Index start = result_.start[block.first] = start_of(block.first);
    const WalkPlan plan{block, start, block.falls_through ? start_of(block.end) : kNowhere,
                        address_loads_, looks_ahead_};
    FFMAFIX_TRY(Walk walk, walk_block(versions_, plan, terms_, evaluator_));
    if (block.falls_through) {
      result_.start[block.end] = walk.end;
      pending_.insert(index + 1);
    }
    for (const Step& step : walk.trace) {
      if (step.role == Step::Role::kept || step.role == Step::Role::result)
        FFMAFIX_CHECK(place(step));
    }
    result_.spill_bytes = std::max(result_.spill_bytes, walk.spill_bytes);
    result_.summary += walk.summary;
    result_.traces[index] = std::move(walk.trace);
    return {};
  }

  Status place(const Step& step) {
    const Instruction &old = versions_.original[step.origin], &now = versions_.rewritten[step.at];
    result_.position[step.origin] = step.at;
    // Hand-assembled code returns to a fixed distance from the LEPC before its call.
    if (old.flow == Flow::call && step.origin > 0 &&
        versions_.original[step.origin - 1].flow == Flow::own_address &&
        result_.position[step.origin - 1] + 1 != step.at) {
      return versions_.fault(step.origin, step.at, "no longer follows its LEPC");
    }
    if (!isa::is_section_relative(old.flow))
      return old.target == kNowhere ? Status{} : claim({old.target, now.target});
    if (old.target != 0 || now.target != 0)
      return versions_.fault(step.origin, step.at, "is not relative to the start of its section");
    return {};
  }

  Status check_address_loads() const {
    for (const auto& [load, named] : address_loads_) {
      const Index at = result_.position[load];
      const Index wanted =
          versions_.original[named].flow == Flow::own_address && !is_return_site(load, named)
              ? result_.position[named]
              : result_.start[named];
      if (at != kNowhere && wanted != kNowhere &&
          loaded_constant(versions_.rewritten[at]) != offset_of(wanted)) {
        return versions_.fault(load, at, "loads the wrong code address");
      }
    }
    return {};
  }

  /// A LEPC that follows a call is named as a return site from before it, and as itself from after.
  bool is_return_site(Index load, Index named) const {
    return graph_.block_of[load] != graph_.block_of[named] && result_.start[named] != kNowhere;
  }

  /// A function pointer is a subroutine's offset, or that of a branch to it from an earlier
  /// rewrite. Nothing marks pointers, so those offsets must lead where they did.
  Status check_pointer_targets() const {
    const Code &old = versions_.original, &now = versions_.rewritten;
    if (std::ranges::count(old.instructions, Flow::call_pointer, &Instruction::flow) == 0)
      return {};
    std::map<Index, Index> pointer_to;
    for (const Block& block : graph_.blocks) {
      if (block.is_entry && block.first != 0) pointer_to[block.first] = block.first;
    }
    for (Index i = 1; old.is_plain_jump(0) && i < old[0].target; ++i) {
      if (old.is_plain_jump(i) && !graph_.blocks[graph_.block_of[i]].is_reachable &&
          pointer_to.contains(old[i].target))
        pointer_to[old[i].target] = i;
    }
    for (const auto& [subroutine, pointer] : pointer_to) {
      const Index start = result_.start[subroutine];
      if (pointer != start && !(now.is_plain_jump(pointer) && now[pointer].target == start)) {
        return fail_at(offset_of(subroutine),
                       "a pointer to this subroutine leads elsewhere in the rewrite");
      }
    }
    return {};
  }

  const bool looks_ahead_;
  const Versions& versions_;
  const Graph& graph_;
  Evaluator& evaluator_;
  const std::map<Index, Index> address_loads_;
  std::vector<Index> claimed_;
  std::set<Index> pending_;
  Terms terms_;
  Alignment result_;
};

}  // namespace

Result<Alignment> align(const Versions& versions, const std::vector<Claim>& claims,
                        Evaluator& evaluator) {
  Result<Alignment> quick = Aligner(versions, evaluator, false).run(claims);
  return quick ? std::move(quick) : Aligner(versions, evaluator, true).run(claims);
}

}  // namespace ffmafix::check
