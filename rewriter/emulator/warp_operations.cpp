// Instructions that look at a thread's place in the launch, or at the other threads of its warp.

#include <algorithm>

#include "rewriter/emulator/execution.hpp"
#include "rewriter/emulator/operations.hpp"

namespace ffmafix::emulator {
namespace {

std::optional<std::uint64_t> special_register(const Execution& x, std::string_view name,
                                              unsigned lane) {
  const Extent& size = x.device.launch.block;
  const unsigned thread = x.warp.first_thread + lane, own = 1U << lane;
  const std::pair<std::string_view, std::uint64_t> registers[] = {
      {"SR_TID.X", thread % size[0]},
      {"SR_TID.Y", thread / size[0] % size[1]},
      {"SR_TID.Z", thread / size[0] / size[1]},
      {"SR_CTAID.X", x.block.index[0]},
      {"SR_CTAID.Y", x.block.index[1]},
      {"SR_CTAID.Z", x.block.index[2]},
      {"SRZ", 0},
      {"SR_CgaCtaId", 0},
      {"SR_LMEMHIOFF", 0},
      {"SR_LANEID", lane},
      {"SR_EQMASK", own},
      {"SR_LTMASK", own - 1},
      {"SR_LEMASK", own | (own - 1)},
      {"SR_GTMASK", ~(own | (own - 1))},
      {"SR_GEMASK", ~(own - 1)},
      {"SR_SWINLO", 0},
      {"SR_SWINHI", kSharedWindow},
      {"SR_CLOCKLO", x.warp.timing.cycle()},
      {"SR_GLOBALTIMERLO", x.warp.timing.cycle()},
  };
  for (const auto& [known, value] : registers) {
    if (known == name) return value;
  }
  return std::nullopt;
}

void read_special_register(Execution& x) {
  const std::string_view name = x.operand(1).name;
  if (!special_register(x, name, 0)) return x.unsupported();
  if (x.step.instruction.opcode == isa::Opcode::cs2r && !x.has("32")) {
    return x.write(0, [&](unsigned l) { return *special_register(x, name, l); });
  }
  x.write(0, [&](unsigned l) { return std::uint32_t(*special_register(x, name, l)); });
}

void vote(Execution& x) {
  const Mask ayes = x.active & x.condition(2);
  const bool carried = x.has("ANY") ? ayes != 0 : ayes == x.active || (x.has("EQ") && ayes == 0);
  x.write_part(0, 0, broadcast(ayes));
  x.write_condition(1, carried ? kAllLanes : 0);
}

/// The lane that `lane` reads, if it lies in its segment.
std::optional<unsigned> shuffle_source(const Execution& x, int lane, int b, int limits) {
  const int segment = limits >> 8 & 31, first = lane & segment,
            last = first | (limits & 31 & ~segment);
  if (x.has("UP")) return lane - b >= last ? std::optional<unsigned>(lane - b) : std::nullopt;
  const int source = x.has("DOWN") ? lane + b : x.has("BFLY") ? lane ^ b : first | (b & ~segment);
  return source <= last ? std::optional<unsigned>(source) : std::nullopt;
}

void shuffle(Execution& x) {
  const Lanes values = x.raw(2), b = x.raw(3), limits = x.raw(4);
  const auto source = [&](unsigned l) {
    return shuffle_source(x, int(l), int(b[l] & 31), int(limits[l]));
  };
  x.write(1, [&](unsigned l) { return values[source(l).value_or(l)]; });
  x.write_condition(0, lanes_where(x.active, [&](unsigned l) { return source(l).has_value(); }));
}

void match(Execution& x) {
  const Lanes low = x.raw(-1), high = x.has("U64") ? x.raw(-1, 1) : Lanes{};
  const auto peers = [&](unsigned l) {
    return lanes_where(
        x.active, [&](unsigned other) { return low[other] == low[l] && high[other] == high[l]; });
  };
  if (x.has("ANY")) return x.write(-2, peers);
  const Mask all = peers(first_lane(x.active)) == x.active ? x.active : 0;
  x.write_condition(0, all);
  x.write_part(1, 0, broadcast(all));
}

void reduce(Execution& x) {
  const Lanes values = x.raw(1);
  const std::uint32_t sign = x.has("S32") ? 1U << 31 : 0;
  std::uint32_t total = values[first_lane(x.active)];
  for_each_lane(x.active & (x.active - 1), [&](unsigned l) {
    total = x.has("SUM")   ? total + values[l]
            : x.has("MIN") ? std::min(total ^ sign, values[l] ^ sign) ^ sign
            : x.has("MAX") ? std::max(total ^ sign, values[l] ^ sign) ^ sign
                           : x.combine(total, values[l]);
  });
  x.write_part(0, 0, broadcast(total));
}

void set_register_limit(Execution& x) {
  x.warp.register_limit = x.operand(-1).value;
  if (x.operand_count() > 1) x.write_condition(0, kAllLanes);
}

constexpr Operation kWarpOperations[] = {
    {Opcode::s2r, read_special_register, ""},
    {Opcode::s2ur, read_special_register, ""},
    {Opcode::cs2r, read_special_register, "32"},
    {Opcode::vote, vote, "ALL ANY EQ"},
    {Opcode::voteu, vote, "ALL ANY EQ"},
    {Opcode::shfl, shuffle, "IDX UP DOWN BFLY"},
    {Opcode::match, match, "ANY ALL U64"},
    {Opcode::redux, reduce, "SUM MIN MAX OR XOR S32"},
    {Opcode::usetmaxreg, set_register_limit, "TRY_ALLOC DEALLOC CTAPOOL"},
};

}  // namespace

std::span<const Operation> warp_operations() { return kWarpOperations; }

}  // namespace ffmafix::emulator
