#pragma once

#include <string>

#include "rewriter/backend/backend.hpp"
#include "rewriter/ir/emit.hpp"
#include "rewriter/ir/lift.hpp"
#include "rewriter/isa/parse.hpp"
#include "rewriter/isa/print.hpp"
#include "rewriter/rules/registry.hpp"
#include "tests/support/must.hpp"

/// Lets a test be SASS in and SASS out.
namespace ffmafix::test {

struct Setting {
  isa::Arch arch = isa::Arch::sm_80;
  ir::Resources resources{.register_count = 16};
  ir::Linkage linkage = ir::Linkage::kernel;
  std::vector<std::uint32_t> subroutines;  ///< offsets
};

inline Result<ir::Function> lift_sass(std::string_view text, const Setting& setting = {}) {
  ir::Module module;
  module.arch = setting.arch;
  cubin::Section& section = module.file.sections.emplace_back(cubin::Section{".text.kernel"});
  for (const isa::Word word : must(isa::assemble(setting.arch, text))) append(section.data, word);
  ir::CodeSection code{.linkage = setting.linkage, .resources = setting.resources};
  for (const std::uint32_t offset : setting.subroutines) {
    code.symbols.push_back(module.symbols.size());
    module.symbols.push_back({.name = "routine", .value = offset, .type = STT_FUNC});
  }
  return ir::lift(module, code);
}

using Lines = std::vector<std::string>;

/// The emitted instructions up to the padding, each without its semicolon.
inline Lines listing(const ir::Function& function, bool with_control = false) {
  const Bytes bytes = ir::emit(function).bytes;
  Lines lines;
  for (std::size_t pc = 0; const auto word = load<isa::Word>(bytes, pc); pc += isa::kWordBytes) {
    std::string text = isa::print(function.arch, *word, std::int64_t(pc));
    text.erase(text.find_last_not_of(" ;") + 1);
    lines.push_back(with_control ? isa::print_control(*word) + " " + text : text);
  }
  while (lines.back().ends_with("NOP")) lines.pop_back();
  return lines;
}

/// Runs every rule, and the back end.
inline Status apply_rules(ir::Function& function, Mode mode = Mode::split,
                          const backend::Dump& dump = {}) {
  rules::Plan plan(function, mode);
  for (const RuleRow& row : all_rules()) row.replace(plan);
  return backend::apply(plan, function, dump);
}

}  // namespace ffmafix::test
