#include "rewriter/promises.hpp"

#include "rewriter/backend/marks.hpp"
#include "rewriter/cubin/target.hpp"
#include "rewriter/ir/lift.hpp"
#include "rewriter/rules/registry.hpp"

namespace ffmafix {
namespace {

bool spares_sensitive(Mode mode) { return mode == Mode::safe || mode == Mode::throttled; }

}  // namespace

analysis::Sensitivity sensitive_ffmas_of(const ir::Function& function) {
  if (!backend::has_kept_ffmas_mark(function)) return analysis::find_sensitive_ffmas(function);
  analysis::Sensitivity sensitive;
  for (const ir::Block& block : function.blocks) {
    for (const ir::Instruction& instruction : block.instructions) {
      if (isa::is_ffma(instruction.word)) sensitive[*instruction.origin] = "kept-before";
    }
  }
  return sensitive;
}

check::Promise promise_of(Mode mode, const analysis::Sensitivity& sensitive) {
  check::Promise promise{.leaves_none = mode != Mode::throttled,
                         .keeps_all_bits = mode == Mode::exact};
  if (!spares_sensitive(mode)) return promise;
  for (const auto& [origin, reason] : sensitive)
    promise.sensitive.insert(promise.sensitive.end(), ir::input_offset(origin));
  return promise;
}

Result<check::Promises> promises_of(Mode mode, ByteView cubin) {
  FFMAFIX_TRY(cubin::Cubin file, cubin::read(cubin));
  FFMAFIX_TRY(const cubin::Target target, cubin::target_of(file));
  check::Promises promises;
  const std::optional<isa::Arch> arch = isa::arch_of(target.sm);
  if (!arch) return promises;
  FFMAFIX_TRY(const ir::Module module, ir::index_module(std::move(file), *arch));
  for (const auto& [index, code] : module.code) {
    const cubin::Section& section = module.file.sections[index];
    if (count_by_rule(section.data)[Rule::ffma] == 0) continue;
    analysis::Sensitivity sensitive;
    if (spares_sensitive(mode)) {
      const Result<ir::Function> function = ir::lift(module, code);
      if (!function) return in_kernel(function.error(), cubin::function_name(section));
      sensitive = sensitive_ffmas_of(*function);
    }
    promises[index] = promise_of(mode, sensitive);
  }
  return promises;
}

}  // namespace ffmafix
