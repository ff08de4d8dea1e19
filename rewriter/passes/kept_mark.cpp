#include "rewriter/passes/kept_mark.hpp"

#include <algorithm>

#include "rewriter/isa/encode.hpp"

namespace ffmafix::passes {
namespace {

isa::Word mark() { return isa::mov(isa::Reg::zero, isa::Source::immediate(0xff3af1c5U)); }

}  // namespace

void mark_kept_ffmas(ir::Function& function) {
  if (has_kept_ffmas_mark(function)) return;
  function.blocks.push_back({function.new_label(), {ir::make_instruction(function.arch, mark())}});
}

bool has_kept_ffmas_mark(const ir::Function& function) {
  return std::ranges::count(function.blocks.back().instructions, mark(), &ir::Instruction::word) !=
         0;
}

}  // namespace ffmafix::passes
