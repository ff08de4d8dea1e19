#include "rewriter/check/roles.hpp"

#include "rewriter/check/clock.hpp"

namespace ffmafix::check {
namespace {

/// An instruction that one that stays reads must stay, even if its timing is then wrong.
constexpr std::int64_t kOptional = 1, kBrokenTiming = 1 << 12, kNeeded = 1 << 16,
                       kRequired = 1LL << 36;

/// When an instruction issues, and how often each scoreboard has been waited for by then.
struct Moment {
  Cycle time = 0;
  std::array<unsigned, isa::kScoreboards> waits{};
};

class Stopwatch {
 public:
  Moment issue(isa::Word word) {
    for (unsigned i = 0; i < isa::kScoreboards; ++i)
      now.waits[i] += isa::kWaitMask.get(word) >> i & 1;
    const Moment moment = now;
    now.time += isa::drains(word) ? 0 : cycles_of(word);
    return moment;
  }

  Moment now;
};

/// A match, or either end of the block, with the best chain of matches that ends there.
struct Link {
  const Match* match;
  Moment original, rewritten;
  std::int64_t worth = 0, score = 0;
  std::size_t previous = 0;
};

bool keeps_timing(const Link& from, const Link& to) {
  for (unsigned i = 0; i < isa::kScoreboards; ++i) {
    if (to.original.waits[i] != from.original.waits[i] &&
        to.rewritten.waits[i] == from.rewritten.waits[i])
      return false;
  }
  return to.rewritten.time - from.rewritten.time >= to.original.time - from.original.time;
}

/// For each instruction of the block, whether a kept one or a later block may read what it writes.
std::vector<bool> find_needed(const Code& original, const Block& block,
                              std::span<const Match> matches) {
  std::vector<bool> is_kept(block.end - block.first), is_needed(is_kept.size());
  for (const Match& match : matches) {
    is_kept[match.origin - block.first] = match.role == Step::Role::kept;
    is_needed[match.origin - block.first] = match.is_required;
  }
  isa::RegisterSet live = block.live_out;
  for (Index i = block.end - block.first; i-- > 0;) {
    const Instruction& old = original[block.first + i];
    is_needed[i] = is_needed[i] || old.effects.writes.intersects(live);
    if (isa::is_unguarded(old.word)) live -= old.effects.kills();
    if (is_needed[i] && is_kept[i]) live |= old.effects.reads;
  }
  return is_needed;
}

std::vector<Link> links_of(const Versions& versions, const Block& block,
                           std::span<const Match> matches, const Trace& trace) {
  Stopwatch original, rewritten;
  std::vector<Moment> by_origin, by_step;
  for (Index origin = block.first; origin < block.end; ++origin)
    by_origin.push_back(original.issue(versions.original[origin].word));
  bool is_taken_path = false;
  for (const Step& step : trace) {
    if (step.role >= Step::Role::fork) is_taken_path = step.role == Step::Role::fork;
    const bool issues = step.role < Step::Role::fork && !is_taken_path;
    by_step.push_back(issues ? rewritten.issue(versions.rewritten[step.at].word) : Moment{});
  }
  std::vector<Link> links{{nullptr}};
  const std::vector<bool> is_needed = find_needed(versions.original, block, matches);
  for (const Match& match : matches) {
    const Index i = match.origin - block.first;
    links.push_back({&match, by_origin[i], by_step[match.step],
                     match.is_required ? kRequired
                     : is_needed[i]    ? kNeeded
                                       : kOptional});
  }
  links.push_back({nullptr, original.now, rewritten.now});
  return links;
}

/// Where the timing is wrong it still takes the likeliest chain, for the check of the timing to
/// name the fault.
void find_best_chains(std::vector<Link>& links) {
  constexpr std::size_t kFarthest = 256;
  for (std::size_t i = 1; i < links.size(); ++i) {
    Link& link = links[i];
    const Match* match = link.match;
    link.score = -kRequired;
    for (std::size_t j = i; j-- > 0;) {
      const Match* earlier = links[j].match;
      if (match != nullptr && earlier != nullptr &&
          (earlier->origin >= match->origin || earlier->step >= match->step))
        continue;
      const std::int64_t score =
          links[j].score - (keeps_timing(links[j], link) ? 0 : kBrokenTiming);
      // Of two instructions for one of the original, a result is the later and a kept one the
      // first.
      const Match* best = links[link.previous].match;
      const bool is_earlier_copy = earlier != nullptr && best != nullptr &&
                                   earlier->origin == best->origin &&
                                   earlier->role == Step::Role::kept;
      if (score > link.score || (score == link.score && is_earlier_copy)) {
        link.score = score;
        link.previous = j;
      }
      if (i - j > kFarthest) break;
    }
    link.score += link.worth;
  }
}

}  // namespace

Status assign_roles(const Versions& versions, const Block& block, std::span<const Match> matches,
                    Trace& trace) {
  std::vector<Link> links = links_of(versions, block, matches, trace);
  find_best_chains(links);
  std::vector<bool> stays(block.end - block.first);
  for (std::size_t i = links.back().previous; i != 0; i = links[i].previous) {
    const Match& match = *links[i].match;
    trace[match.step].role = match.role;
    trace[match.step].origin = match.origin;
    stays[match.origin - block.first] = true;
  }
  for (const Match& match : matches) {
    if (match.is_required && trace[match.step].role == Step::Role::inserted)
      return versions.fault(match.origin, trace[match.step].at, "is out of order");
  }
  // A NOP is there for its place alone.
  for (Index origin = block.first; origin < block.end; ++origin) {
    if (!stays[origin - block.first] &&
        versions.original[origin].effects.opcode == isa::Opcode::nop)
      return fail_at(offset_of(origin), "the rewrite never comes to this instruction");
  }
  attribute_inserted_steps(block, trace);
  return {};
}

void attribute_inserted_steps(const Block& block, Trace& trace) {
  Index next = block.end;
  for (auto step = trace.rbegin(); step != trace.rend(); ++step) {
    if (step->role < Step::Role::inserted) next = step->origin;
    step->origin = next;
  }
}

}  // namespace ffmafix::check
