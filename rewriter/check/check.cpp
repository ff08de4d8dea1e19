#include "rewriter/check/check.hpp"

#include <algorithm>
#include <mutex>

#include "rewriter/check/hazards.hpp"
#include "rewriter/check/limits.hpp"
#include "rewriter/check/original_timing.hpp"
#include "rewriter/check/stack_base.hpp"
#include "rewriter/check/tables.hpp"
#include "rewriter/cubin/target.hpp"
#include "rewriter/support/parallel.hpp"

namespace ffmafix::check {
namespace {

/// All else takes for granted that a section or a symbol has one index in both files.
Status check_same_layout(const File& old, const File& now) {
  const auto is_alike = [](const cubin::Section& a, const cubin::Section& b) {
    const auto fields = [](const Elf64_Shdr& h) {
      return std::tuple(h.sh_type, h.sh_flags, h.sh_link, h.sh_addralign, h.sh_entsize);
    };
    return a.name == b.name && fields(a.header) == fields(b.header);
  };
  const Elf64_Ehdr &a = old.elf.header, &b = now.elf.header;
  if (!std::ranges::equal(a.e_ident, b.e_ident) || a.e_type != b.e_type || a.e_flags != b.e_flags) {
    return fail("the rewrite is for another architecture, or another kind of cubin");
  }
  if (!std::ranges::equal(old.elf.sections, now.elf.sections, is_alike) ||
      old.symbols.size() != now.symbols.size()) {
    return fail("the rewrite has other sections or symbols than the original");
  }
  return {};
}

Status check_none_left(const File& now, const Promises& promises) {
  for (const auto& [index, promise] : promises) {
    if (!promise.leaves_none) continue;
    const cubin::Section& section = now.elf.sections[index];
    unsigned left = 0;
    for (Index i = 0; const auto word = load<isa::Word>(section.data, offset_of(i)); ++i)
      left += isa::is_ffma(*word) ? 1 : 0;
    if (left != 0) {
      return Failure({.cause = std::to_string(left) + " FFMA are left, where the mode leaves none",
                      .kernel = std::string(cubin::function_name(section))});
    }
  }
  return {};
}

/// The places that the rewrite's symbols and branch tables give for those of the original.
Result<std::vector<Claim>> read_claims(const File& old, const File& now, const Versions& versions) {
  const Code &original = versions.original, &rewritten = versions.rewritten;
  std::vector<Claim> claims;
  for (const std::uint32_t symbol : original.declared.subroutines) {
    claims.push_back({original.index_at(old.symbols[symbol].value),
                      rewritten.index_at(now.symbols[symbol].value)});
  }
  const auto &old_tables = original.declared.branch_tables,
             &tables = rewritten.declared.branch_tables;
  const auto length = [](const cubin::BranchTable& table) { return table.targets.size(); };
  if (!std::ranges::equal(old_tables, tables, {}, length, length))
    return fail("the rewrite has other branch tables");
  for (std::size_t i = 0; i < tables.size(); ++i) {
    for (std::size_t j = 0; j < tables[i].targets.size(); ++j) {
      claims.push_back(
          {original.index_at(old_tables[i].targets[j]), rewritten.index_at(tables[i].targets[j])});
    }
  }
  if (std::ranges::count(claims, kNowhere, &Claim::original) != 0)
    return cubin::damaged("a branch table names no instruction");
  return claims;
}

Result<Alignment> check_function(isa::Arch arch, const File& old, const File& now,
                                 std::uint32_t section, const Promise& promise,
                                 Evaluator& evaluator) {
  FFMAFIX_TRY(const Code original, decode_section(arch, old, section));
  FFMAFIX_TRY(const Code rewritten, decode_section(arch, now, section));
  if (original.size() == 0) return fail("the original has no code here");
  FFMAFIX_TRY(const Graph graph, build_graph(original, old));
  FFMAFIX_CHECK(check_original_timing(original, graph));

  const Versions versions{original, rewritten, graph, promise,
                          find_stack_base(original, rewritten)};
  FFMAFIX_TRY(const std::vector<Claim> claims, read_claims(old, now, versions));
  FFMAFIX_TRY(Alignment alignment, align(versions, claims, evaluator));
  FFMAFIX_CHECK(check_limits(versions, alignment.spill_bytes));
  FFMAFIX_CHECK(check_hazards(versions, alignment));
  return alignment;
}

}  // namespace

Summary& Summary::operator+=(const Summary& other) {
  functions += other.functions;
  split += other.split;
  exact += other.exact;
  dot_products += other.dot_products;
  kept += other.kept;
  return *this;
}

Result<Summary> verify(ByteView original, ByteView rewritten, unsigned threads,
                       const Promises& promises) {
  Summary summary;
  if (promises.empty() && std::ranges::equal(original, rewritten)) return summary;
  FFMAFIX_TRY(const File old, read_cubin(original));
  FFMAFIX_TRY(const File now, read_cubin(rewritten));
  FFMAFIX_CHECK(check_same_layout(old, now));
  FFMAFIX_CHECK(check_none_left(now, promises));
  FFMAFIX_TRY(const cubin::Target target, cubin::target_of(old.elf));
  const std::optional<isa::Arch> arch = isa::arch_of(target.sm);
  if (!arch)
    return fail("the code for " + target.name() + " has changed, and ffmafix cannot read it");

  std::vector<std::uint32_t> changed;
  for (const auto& [section, declared] : old.code) {
    if (old.elf.sections[section].data != now.elf.sections[section].data)
      changed.push_back(section);
  }
  Evaluator evaluator;
  MovedSections moved;
  std::mutex results;
  FFMAFIX_CHECK(for_each_index(changed.size(), threads, [&](std::size_t i) -> Status {
    static const Promise kNone;
    const auto promised = promises.find(changed[i]);
    const Promise& promise = promised == promises.end() ? kNone : promised->second;
    Result<Alignment> alignment = check_function(*arch, old, now, changed[i], promise, evaluator);
    if (!alignment)
      return in_kernel(alignment.error(), cubin::function_name(old.elf.sections[changed[i]]));
    const std::lock_guard lock(results);
    summary += alignment->summary;
    ++summary.functions;
    moved[changed[i]] = {std::move(alignment->start), std::move(alignment->position),
                         alignment->spill_bytes};
    return {};
  }));
  FFMAFIX_CHECK(check_tables(old, now, moved));
  return summary;
}

Status check_timing(ByteView cubin) { return for_each_function(cubin, check_original_timing); }

}  // namespace ffmafix::check
