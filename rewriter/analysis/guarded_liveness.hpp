#pragma once

#include <map>

#include "rewriter/ir/control_flow.hpp"

namespace ffmafix::analysis {

/// Liveness of one register at a time, which also follows guards: a value ends at two writes under
/// opposite guards, or on the side of a branch where a guarded write has happened. The slow paths
/// of division set their temporaries so, which makes these look live in every caller.
class GuardedLiveness {
 public:
  GuardedLiveness(const ir::Function& function, const std::vector<ir::Edges>& graph);

  /// Whether what `reg` holds before instruction `index` of `block` may be read.
  bool is_live(isa::Reg reg, ir::BlockIndex block, std::uint32_t index);

 private:
  struct Fate {
    bool is_read = false, reaches_return = false;
  };

  Fate follow(isa::Reg reg, ir::BlockIndex block, std::uint32_t index);
  ir::BlockList follow_in_block(isa::Reg reg, ir::BlockIndex block, std::uint32_t index,
                                Fate& fate);
  Fate fate_in_routine(isa::Reg reg, ir::BlockIndex entry);

  const ir::Function& function_;
  const std::vector<ir::Edges>& graph_;
  std::vector<isa::RegisterSet> live_out_;  // without regard to guards; filled on first use
  std::map<std::pair<isa::Reg, ir::BlockIndex>, Fate> in_routines_;
};

}  // namespace ffmafix::analysis
