#include "rewriter/backend/dump.hpp"

#include <fmt/format.h>

#include "rewriter/isa/print.hpp"

namespace ffmafix::backend {

std::string text_of(const ir::Function& function) {
  std::string text;
  for (const ir::Block& block : function.blocks) {
    text += fmt::format("L{}:\n", unsigned(block.label));
    for (const ir::Instruction& instruction : block.instructions) {
      text += fmt::format(
          "{:>6} {} {}\n",
          instruction.origin ? fmt::format("{:04x}", ir::input_offset(*instruction.origin)) : "+",
          isa::print_control(instruction.word),
          isa::print(function.arch, instruction.word, 0, [&](std::int64_t) {
            return instruction.target ? fmt::format("L{}", unsigned(*instruction.target)) : "0x0";
          }));
    }
  }
  return text;
}

std::string text_of(isa::Arch arch, const Steps& graph) {
  std::string text;
  for (const Step& step : graph.steps) {
    const rules::Operation& operation = *step.operation;
    text += fmt::format("{:>6} %{} = {}", step.site, step.value,
                        isa::mnemonic_of(isa::decode_effects(arch, operation.word)->opcode));
    for (std::size_t i = 0; i < operation.operands.size(); ++i) {
      text += operation.operands[i].is_temporary()
                  ? fmt::format(" %{}", graph.steps[step.sources[i]].value)
                  : " " + isa::print(isa::RegisterSet::at_place(operation.operands[i].place));
    }
    text += '\n';
  }
  return text;
}

}  // namespace ffmafix::backend
