#include "rewriter/ptx/census.hpp"

#include <algorithm>

#include "rewriter/ptx/lexer.hpp"

namespace ffmafix::ptx {
namespace {

enum class Role { none, fused, expanded, product, sum, dp4a };

/// `approx` and `full` are not roundings: they end in a product that may be fused.
enum class Rounding { named, unnamed, any };

struct OperationRow {
  std::string_view name, type;
  Rounding rounding;
  Role role;
};

constexpr OperationRow kOperations[] = {
    {"fma", "f32", Rounding::any, Role::fused},
    {"fma", "f32x2", Rounding::any, Role::fused},
    {"mad", "f32", Rounding::any, Role::fused},
    {"div", "f32", Rounding::named, Role::expanded},
    {"div", "f64", Rounding::any, Role::expanded},
    {"rcp", "f32", Rounding::named, Role::expanded},
    {"sqrt", "f32", Rounding::named, Role::expanded},
    {"mul", "f32", Rounding::unnamed, Role::product},
    {"div", "f32", Rounding::unnamed, Role::product},
    {"rcp", "f32", Rounding::unnamed, Role::product},
    {"add", "f32", Rounding::unnamed, Role::sum},
    {"sub", "f32", Rounding::unnamed, Role::sum},
    {"dp4a", "s32", Rounding::any, Role::dp4a},
    {"dp4a", "u32", Rounding::any, Role::dp4a},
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

Role role_of(std::string_view spelling) {
  const std::string_view name = spelling.substr(0, spelling.find_first_of(". \t\r\n/"));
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
    switch (role_of(statement.head)) {
      case Role::fused: ++result.census.fused; break;
      case Role::expanded: ++result.census.expanded; break;
      case Role::dp4a: ++result.census.dp4a; break;
      case Role::product: ++result.products; break;
      case Role::sum: ++result.sums; break;
      case Role::none: break;
    }
  }
  return result;
}

}  // namespace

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
