#include "rewriter/backend/layout.hpp"

#include <algorithm>

namespace ffmafix::backend {
namespace {

std::vector<ir::Block> blocks_of(Code code) {
  std::vector<ir::Block> blocks{{code.label}};
  if (code.continuations.empty()) {
    blocks.back().instructions = std::move(code.instructions);
    return blocks;
  }
  blocks.reserve(code.continuations.size() + 1);
  auto first = code.instructions.begin();
  for (const ir::Label label : code.continuations) {
    const auto last = std::find_if(first, code.instructions.end(),
                                   [](const auto& each) { return isa::ends_block(each.flow); });
    assert(last != code.instructions.end());
    blocks.back().instructions.assign(std::exchange(first, last + 1), last + 1);
    blocks.push_back({label});
  }
  blocks.back().instructions.assign(first, code.instructions.end());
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
