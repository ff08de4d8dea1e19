#include <algorithm>

#include "rewriter/emulator/execution.hpp"
#include "rewriter/emulator/floating_point.hpp"
#include "rewriter/emulator/operations.hpp"
#include "rewriter/isa/target_facts.hpp"

namespace ffmafix::emulator {
namespace {

using isa::OperandKind;
using Addresses = PerLane<std::uint64_t>;
using Words = std::array<std::uint32_t, 4>;

enum class Space { generic, shared, local };

/// Shared and local addresses have 24 bits.
constexpr std::uint64_t kWindowMask = 0xffffff;

unsigned access_size(const Execution& x) {
  if (x.has("128")) return 16;
  if (x.has("64") || x.has("S64") || x.has("F64")) return 8;
  return x.has("U16") || x.has("S16") ? 2 : x.has("U8") || x.has("S8") ? 1 : 4;
}

Addresses addresses_at(Execution& x, int position, Space space) {
  const isa::Operand& address = x.operand(position);
  const bool is_wide = space == Space::generic;
  const Lanes low = x.read_register(address.reg);
  const Lanes high = is_wide && !address.has("U32") ? x.read_register(address.reg, 1) : Lanes{};
  const std::uint64_t scale = address.has("X4")    ? 4
                              : address.has("X8")  ? 8
                              : address.has("X16") ? 16
                                                   : 1;
  const std::uint64_t base =
      address_in(x.read_uniform(address.uniform, 1), x.read_uniform(address.uniform)) +
      address.value;
  Addresses result;
  for (unsigned lane = 0; lane < kWarpSize; ++lane) {
    const std::uint64_t sum = base + address_in(high[lane], low[lane] * scale);
    result[lane] = is_wide ? sum
                           : address_in(space == Space::shared ? kSharedWindow : kLocalWindow,
                                        sum & kWindowMask);
  }
  return result;
}

/// Writes what was loaded, cut or extended to the instruction's size.
void write_loaded(Execution& x, int position, const PerLane<Words>& loaded) {
  const unsigned size = access_size(x), unused = size < 4 ? 32 - 8 * size : 0;
  const bool is_signed = x.has("S8") || x.has("S16");
  for (unsigned part = 0; 4 * part < size; ++part) {
    Lanes values;
    for (unsigned lane = 0; lane < kWarpSize; ++lane) {
      const std::uint32_t top = loaded[lane][part] << unused;
      values[lane] = is_signed ? std::uint32_t(std::int32_t(top) >> unused) : top >> unused;
    }
    x.write_part(position, part, values);
  }
}

PerLane<Words> read_words(Execution& x, int position, unsigned size) {
  PerLane<Words> words{};
  for (unsigned part = 0; 4 * part < size; ++part) {
    const Lanes values = x.raw(position, part);
    for (unsigned lane = 0; lane < kWarpSize; ++lane) words[lane][part] = values[lane];
  }
  return words;
}

/// The lanes that a trailing predicate lets read; the others get zeros.
Mask reading_lanes(Execution& x) {
  return x.operand(-1).kind == OperandKind::pred ? x.active & x.condition(-1) : x.active;
}

PerLane<Words> load_words(Execution& x, int position, Space space) {
  const Addresses addresses = addresses_at(x, position, space);
  const unsigned size = access_size(x);
  PerLane<Words> loaded{};
  for_each_lane(reading_lanes(x), [&](unsigned lane) {
    const auto bytes = x.access(addresses[lane], size, lane);
    if (!bytes.empty()) std::memcpy(loaded[lane].data(), bytes.data(), size);
  });
  return loaded;
}

void store_words(Execution& x, Space space, const PerLane<Words>& words) {
  const Addresses addresses = addresses_at(x, 0, space);
  const unsigned size = access_size(x);
  for_each_lane(x.active, [&](unsigned lane) {
    const auto bytes = x.access(addresses[lane], size, lane);
    if (!bytes.empty()) std::memcpy(bytes.data(), words[lane].data(), size);
  });
}

template <Space space>
void load_from(Execution& x) {
  const int address = x.position_of(OperandKind::address);
  write_loaded(x, address - 1, load_words(x, address, space));
}

template <Space space>
void store_to(Execution& x) {
  store_words(x, space, read_words(x, 1, access_size(x)));
}

void load_constant(Execution& x) { write_loaded(x, 0, read_words(x, 1, access_size(x))); }

/// The copy is done at once, so that a missing wait for it goes unnoticed. A .ZFILL of part of
/// the bytes has their count in its address, and so stops the run as misaligned.
void copy_to_shared(Execution& x) {
  store_words(x, Space::shared, load_words(x, 1, Space::generic));
}

/// Calls `visit(part, rows)` for each tile of an LDSM or STSM. Eight lanes give its rows'
/// addresses.
template <class Visit>
void for_each_tile(Execution& x, int position, Visit visit) {
  constexpr unsigned kRows = 8, kRowBytes = 16;
  if (!x.has_whole_warp()) return;
  const Addresses addresses = addresses_at(x, position, Space::shared);
  for (unsigned part = 0; part < (x.has("4") ? 4 : x.has("2") ? 2 : 1); ++part) {
    std::array<std::span<std::uint8_t>, kRows> rows;
    for (unsigned row = 0, lane = kRows * part; row < kRows; ++row, ++lane)
      rows[row] = x.access(addresses[lane], kRowBytes, lane);
    if (!x.error) visit(part, rows);
  }
}

void load_tiles(Execution& x) {
  for_each_tile(x, 1, [&](unsigned part, const auto& rows) {
    Lanes tile;
    for (unsigned l = 0; l < kWarpSize; ++l) tile[l] = *load<std::uint32_t>(rows[l / 4], l % 4 * 4);
    x.write_part(0, part, x.has("MT88") ? transposed_tile(tile) : tile);
  });
}

void store_tiles(Execution& x) {
  for_each_tile(x, 0, [&](unsigned part, const auto& rows) {
    const Lanes tile = x.has("MT88") ? transposed_tile(x.raw(1, part)) : x.raw(1, part);
    for (unsigned l = 0; l < kWarpSize; ++l) store(rows[l / 4], l % 4 * 4, tile[l]);
  });
}

/// An mbarrier counts arrivals upwards in its upper word until they carry into the phase bit, then
/// starts again from its lower word.
std::uint64_t after_arrival(std::uint64_t barrier, isa::Arch arch) {
  const auto low = std::uint32_t(barrier);
  const bool is_shifted = isa::facts_of(arch).mbarrier_counts_transactions;
  std::uint32_t high = std::uint32_t(barrier >> 32) + (is_shifted ? 1U << 11 : 1);
  if (high << 1 == 0) high |= (is_shifted ? low << 10 : low | 1U << 30) & 0x7fffffff;
  return std::uint64_t{high} << 32 | low;
}

std::uint64_t atomic_sum(const Execution& x, std::uint64_t old, std::uint64_t b) {
  if (x.has("F64"))
    return std::bit_cast<std::uint64_t>(std::bit_cast<double>(old) + std::bit_cast<double>(b));
  if (!x.has("F32")) return old + b;
  const auto as_float = [](std::uint64_t bits) {
    return flushed(std::bit_cast<float>(std::uint32_t(bits)));
  };
  const float sum = flushed(as_float(old) + as_float(b));
  return std::bit_cast<std::uint32_t>(std::isnan(sum) ? kCanonicalNan : sum);
}

/// What an atomic leaves in memory. Values of 32 bits come zero-extended.
std::uint64_t atomic_result(const Execution& x, std::uint64_t old, std::uint64_t b,
                            std::uint64_t c) {
  const std::uint64_t sign = x.has("S32") ? 1ULL << 31 : x.has("S64") ? 1ULL << 63 : 0;
  if (x.has("ARRIVE")) return after_arrival(old, x.device.program.arch());
  if (x.has("POPC")) return old + 1;
  if (x.has("CAS") || x.has("CAST")) return old == b ? c : old;
  if (x.has("MIN")) return std::min(old ^ sign, b ^ sign) ^ sign;
  if (x.has("MAX")) return std::max(old ^ sign, b ^ sign) ^ sign;
  if (x.has("INC")) return old >= b ? 0 : old + 1;
  if (x.has("DEC")) return old == 0 || old > b ? b : old - 1;
  if (x.has("AND")) return old & b;
  if (x.has("OR")) return old | b;
  if (x.has("XOR")) return old ^ b;
  return x.has("EXCH") ? b : atomic_sum(x, old, b);
}

void update_atomically(Execution& x, Space space, unsigned size, Mask lanes) {
  const int address = x.position_of(OperandKind::address);
  const Addresses addresses = addresses_at(x, address, space);
  const auto source = [&](int position) {
    return position < x.operand_count() ? x.raw_pairs(position) : PerLane<std::uint64_t>{};
  };
  const auto b = source(address + 1), c = source(address + 2);
  const std::uint64_t mask = size == 8 ? ~0ULL : ~0U;
  PerLane<std::uint64_t> old{};
  for_each_lane(lanes, [&](unsigned l) {
    const auto bytes = x.access(addresses[l], size, l);
    if (bytes.empty()) return;
    std::memcpy(&old[l], bytes.data(), size);
    const std::uint64_t result = atomic_result(x, old[l], b[l] & mask, c[l] & mask);
    std::memcpy(bytes.data(), &result, size);
  });
  if (address == 0) return;
  // A compare-and-store tells only whether it has stored.
  for_each_lane(x.has("CAST") ? lanes : 0, [&](unsigned l) { old[l] = old[l] == (b[l] & mask); });
  if (size == 8) {
    x.write(address - 1, [&](unsigned l) { return old[l]; });
  } else {
    x.write(address - 1, [&](unsigned l) { return std::uint32_t(old[l]); });
  }
  if (address == 2) x.write_condition(0, kAllLanes);  // it was done, whatever the space
}

template <Space space>
void atomic_in(Execution& x) {
  update_atomically(x, space, access_size(x), x.active);
}

/// sm_90's mbarriers, without transaction counts.
void synchronize(Execution& x) {
  if (!x.has("PHASECHK")) {
    return update_atomically(x, Space::shared, 8,
                             x.has("EXCH") ? 1U << first_lane(x.active) : x.active);
  }
  const Addresses addresses = addresses_at(x, 1, Space::shared);
  const Lanes token = x.raw(2);
  x.write_condition(0, lanes_where(x.active, [&](unsigned l) {
                      const auto barrier = load<std::uint64_t>(x.access(addresses[l], 8, l), 0);
                      return barrier.value_or(0) >> 63 != token[l] >> 31;
                    }));
}

void query_space(Execution& x) {
  const Addresses addresses = addresses_at(x, -1, Space::generic);
  const Mask inside = lanes_where(x.active, [&](unsigned l) {
    const std::uint32_t region = region_of(addresses[l]);
    if (x.has("G")) return region != kSharedWindow && region != kLocalWindow;
    return region == (x.has("L") ? kLocalWindow : kSharedWindow);
  });
  x.write_condition(0, inside);
  x.write(1, [&](unsigned l) { return has_lane(inside, l) ? ~0U : 0; });
}

/// All memory is coherent here.
void fence(Execution&) {}

constexpr ModifierSet kAccess =
    "E U U8 S8 U16 S16 64 128 U32 X4 X8 X16 CONSTANT STRONG MMIO PRIVATE CTA SM GPU SYS EF EL LU "
    "EU NA ZFILL BYPASS LTC64B LTC128B LTC256B";
constexpr ModifierSet kAtomic =
    "E ADD MIN MAX INC DEC AND OR XOR EXCH CAS CAST SPIN POPC ARRIVE 32 S32 64 S64 F32 F64 FTZ RN "
    "U32 X4 X8 X16 STRONG CTA SM GPU SYS";

constexpr Operation kMemoryOperations[] = {
    {Opcode::ld, load_from<Space::generic>, kAccess},
    {Opcode::ldg, load_from<Space::generic>, kAccess},
    {Opcode::lds, load_from<Space::shared>, kAccess},
    {Opcode::ldl, load_from<Space::local>, kAccess},
    {Opcode::ldc, load_constant, "U8 S8 U16 S16 64"},
    {Opcode::st, store_to<Space::generic>, kAccess},
    {Opcode::stg, store_to<Space::generic>, kAccess},
    {Opcode::sts, store_to<Space::shared>, kAccess},
    {Opcode::stl, store_to<Space::local>, kAccess},
    {Opcode::ldgsts, copy_to_shared, kAccess},
    {Opcode::ldsm, load_tiles, "16 M88 MT88 2 4"},
    {Opcode::stsm, store_tiles, "16 M88 MT88 2 4"},
    {Opcode::atom, atomic_in<Space::generic>, kAtomic},
    {Opcode::atomg, atomic_in<Space::generic>, kAtomic},
    {Opcode::red, atomic_in<Space::generic>, kAtomic},
    {Opcode::redg, atomic_in<Space::generic>, kAtomic},
    {Opcode::atoms, atomic_in<Space::shared>, kAtomic},
    {Opcode::syncs, synchronize, "EXCH 64 ARRIVE TRANS64 A1T0 PHASECHK TRYWAIT"},
    {Opcode::qspc, query_space, "E G L S D 64"},
    {Opcode::membar, fence, "SC ALL CTA SM GPU SYS VC"},
    {Opcode::fence, fence, "VIEW ASYNC S G"},
    {Opcode::cctl, fence, "IVALL"},
    {Opcode::errbar, fence, ""},
    {Opcode::cgaerrbar, fence, ""},
    {Opcode::ldgdepbar, fence, ""},
};

}  // namespace

std::span<const Operation> memory_operations() { return kMemoryOperations; }

}  // namespace ffmafix::emulator
