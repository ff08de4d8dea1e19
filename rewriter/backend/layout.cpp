#include "rewriter/backend/layout.hpp"

namespace ffmafix::backend {
namespace {

std::vector<ir::Block> blocks_of(Code code) {
  std::vector<ir::Block> blocks{{code.label}};
  if (code.continuations.empty()) {
    blocks.back().instructions = std::move(code.instructions);
    return blocks;
  }
  for (ir::Instruction& instruction : code.instructions) {
    const bool ends_block =
        isa::ends_block(instruction.flow) && blocks.size() <= code.continuations.size();
    blocks.back().instructions.push_back(std::move(instruction));
    if (ends_block) blocks.push_back({code.continuations[blocks.size() - 1]});
  }
  return blocks;
}

}  // namespace

void Layout::add(ir::Block block) {
  blocks_.push_back(std::move(block));
  if (!ir::falls_through(blocks_.back())) gap_ = blocks_.size();
}

void Layout::add(Code code, std::vector<ir::Label> table) {
  std::vector<ir::Block> blocks = blocks_of(std::move(code));
  blocks.back().table = std::move(table);
  for (ir::Block& block : blocks) add(std::move(block));
}

void Layout::place_out_of_line() {
  if (!gap_) return;
  std::vector<ir::Block> blocks;
  for (Code& code : std::exchange(out_of_line_, {})) {
    for (ir::Block& block : blocks_of(std::move(code))) blocks.push_back(std::move(block));
  }
  blocks_.insert(blocks_.begin() + std::ptrdiff_t(*gap_), std::make_move_iterator(blocks.begin()),
                 std::make_move_iterator(blocks.end()));
  gap_.reset();
}

std::optional<std::vector<ir::Block>> Layout::finish() {
  place_out_of_line();
  if (!out_of_line_.empty()) return std::nullopt;
  return std::move(blocks_);
}

}  // namespace ffmafix::backend
