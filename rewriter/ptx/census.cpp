#include "rewriter/ptx/census.hpp"

#include <algorithm>

#include "rewriter/ptx/lexer.hpp"

namespace ffmafix::ptx {
namespace {

/// How an operation can lead to FFMA without naming it.
enum class Role { none, expanded, product, sum };

/// `approx` and `full` are not roundings: they end in a product that may be fused.
enum class Rounding { named, unnamed, any };

struct OperationRow {
  std::string_view name, type;
  Rounding rounding;
  Role role;
};

constexpr OperationRow kOperations[] = {
    {"div", "f32", Rounding::named, Role::expanded},
    {"div", "f64", Rounding::any, Role::expanded},
    {"rcp", "f32", Rounding::named, Role::expanded},
    {"sqrt", "f32", Rounding::named, Role::expanded},
    {"mul", "f32", Rounding::unnamed, Role::product},
    {"div", "f32", Rounding::unnamed, Role::product},
    {"rcp", "f32", Rounding::unnamed, Role::product},
    {"add", "f32", Rounding::unnamed, Role::sum},
    {"sub", "f32", Rounding::unnamed, Role::sum},
};

/// An opcode whose modifiers stand apart from it, as one word.
std::string joined(std::string_view opcode) {
  std::string word;
  Lexer lexer(opcode);
  for (auto token = lexer.next(); token && token->kind != TokenKind::end; token = lexer.next()) {
    word += token->text;
  }
  return word;
}

const RuleRow* rule_of(std::string_view name, std::string_view spelling) {
  for (const RuleRow& row : all_rules()) {
    for (const PtxOperation& operation : row.ptx) {
      if (operation.name != name) continue;
      const std::string opcode = joined(spelling);
      const bool is_sparse = opcode.find(".sp") != std::string::npos;
      if (has_part(opcode, operation.type) && !is_sparse &&
          (operation.other.empty() || has_part(opcode, operation.other)))
        return &row;
    }
  }
  return nullptr;
}

Role role_of(std::string_view name, std::string_view spelling) {
  if (std::ranges::count(kOperations, name, &OperationRow::name) == 0) return Role::none;
  const std::string opcode = joined(spelling);
  const bool rounds = has_part(opcode, "rn") || has_part(opcode, "rz") || has_part(opcode, "rm") ||
                      has_part(opcode, "rp");
  const Rounding rounding = rounds ? Rounding::named : Rounding::unnamed;
  for (const OperationRow& row : kOperations) {
    if (row.name == name && has_part(opcode, row.type) &&
        (row.rounding == Rounding::any || row.rounding == rounding)) {
      return row.role;
    }
  }
  return Role::none;
}

struct Tally {
  Census census;
  unsigned products = 0, sums = 0;
  bool calls = false;
};

Tally tally(const Module& module, const Function& function) {
  Tally result{.census = {.function = function.name}};
  for (std::size_t i = function.first; i < function.last; ++i) {
    const Statement& statement = module.statements[i];
    if (statement.kind != StatementKind::instruction) continue;
    result.calls = result.calls || statement.head.starts_with("call");
    const std::string_view name =
        statement.head.substr(0, statement.head.find_first_of(". \t\r\n/"));
    if (const RuleRow* row = rule_of(name, statement.head)) ++result.census.direct[row->rule];
    switch (role_of(name, statement.head)) {
      case Role::expanded: ++result.census.expanded; break;
      case Role::product: ++result.products; break;
      case Role::sum: ++result.sums; break;
      case Role::none: break;
    }
  }
  return result;
}

}  // namespace

RuleCounts Census::total() const {
  RuleCounts counts = direct;
  counts[Rule::ffma] += expanded + contractible;
  return counts;
}

std::vector<Census> take_census(const Module& module) {
  std::vector<Tally> tallies;
  tallies.reserve(module.functions.size());
  for (const Function& function : module.functions) tallies.push_back(tally(module, function));
  const bool any_product =
      std::ranges::any_of(tallies, [](const Tally& tally) { return tally.products != 0; });

  std::vector<Census> censuses;
  for (std::size_t i = 0; i < tallies.size(); ++i) {
    // One product may be fused into many sums, and inlining brings products from elsewhere.
    const bool may_inline = tallies[i].calls || !module.functions[i].is_kernel;
    const bool has_product = tallies[i].products != 0 || (may_inline && any_product);
    tallies[i].census.contractible = has_product ? tallies[i].sums : 0;
    censuses.push_back(tallies[i].census);
  }
  return censuses;
}

}  // namespace ffmafix::ptx
