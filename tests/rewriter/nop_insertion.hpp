#pragma once

#include <random>

#include "rewriter/cubin/target.hpp"
#include "rewriter/ir/install.hpp"
#include "rewriter/ir/lift.hpp"
#include "rewriter/isa/encode.hpp"

/// Passes that change offsets and nothing else, to test their repair apart from arithmetic.
namespace ffmafix::test {

/// Lifts every function of a cubin, applies `pass`, and emits it again.
template <class Pass>
Result<Bytes> with_pass(ByteView bytes, Pass pass) {
  FFMAFIX_TRY(cubin::Cubin file, cubin::read(bytes));
  FFMAFIX_TRY(const cubin::Target target, cubin::target_of(file));
  const auto arch = isa::arch_of(target.sm);
  if (!arch) return fail(target.name() + " is not supported");
  FFMAFIX_TRY(ir::Module module, ir::index_module(std::move(file), *arch));
  ir::NewCode code;
  for (const auto& [index, section] : module.code) {
    auto function = ir::lift(module, section);
    if (!function) return in_kernel(function.error(), module.file.sections[index].name);
    pass(*function);
    code.emplace(index, ir::emit(*function));
  }
  return ir::install(std::move(module), code);
}

inline Result<Bytes> lift_and_emit(ByteView cubin) {
  return with_pass(cubin, [](ir::Function&) {});
}

/// Puts one to three NOPs before about every fourth instruction.
inline Result<Bytes> insert_random_nops(ByteView cubin, std::uint64_t seed) {
  std::mt19937_64 random(seed);
  return with_pass(cubin, [&](ir::Function& function) {
    const ir::Instruction nop = ir::make_instruction(function.arch, isa::nop());
    for (std::size_t index = 0; index < ir::closing_block(function); ++index) {
      auto& code = function.blocks[index].instructions;
      for (std::size_t i = code.size(); i-- > 0;) {
        const bool must_stay_adjacent = i > 0 && (code[i - 1].flow == isa::Flow::own_address ||
                                                  code[i - 1].effects.unit == isa::Unit::tensor);
        // A MOV names the offset of a LEPC by the label of its block.
        if (must_stay_adjacent || code[i].flow == isa::Flow::own_address) continue;
        if (random() % 4 == 0) code.insert(code.begin() + std::ptrdiff_t(i), 1 + random() % 3, nop);
      }
    }
  });
}

}  // namespace ffmafix::test
