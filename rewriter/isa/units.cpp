#include "rewriter/isa/units.hpp"

namespace ffmafix::isa {
namespace {

struct TimingRow {
  Unit unit;
  Pipe pipe;
  std::vector<Opcode> opcodes;
};

// Fixed or variable is as ptxas has it: it gives scoreboards to the latter. An opcode without a
// row is Unit::control, across which nothing moves.
std::span<const TimingRow> timing_rows() {
  using enum Opcode;
  static const TimingRow rows[] = {
      {Unit::fp32, Pipe::fp32, {ffma, fmul, fadd}},
      {Unit::fixed, Pipe::fp32, {fswzadd}},
      {Unit::imad, Pipe::imad, {imad, idp}},
      {Unit::fixed, Pipe::imad, {viadd}},
      {Unit::alu,
       Pipe::alu,
       {lop3, sel, fsel, fsetp, isetp, prmt, mov, iadd3, shf, lea, fmnmx, imnmx, plop3}},
      {Unit::fixed,
       Pipe::alu,
       {bmsk, f2fp, f2ip, fset, i2fp, i2i, i2ip, iabs, p2r, r2p, sgxt, vabsdiff, vabsdiff4,
        viaddmnmx, vimnmx, vimnmx3}},
      {Unit::fixed, Pipe::fp16, {hadd2, hfma2, hmnmx2, hmul2, hset2, hsetp2, vhmnmx}},
      {Unit::fixed, Pipe::vote, {vote}},
      {Unit::fixed, Pipe::nop, {nop}},
      {Unit::fixed, Pipe::other, {cs2r}},
      {Unit::uniform,
       Pipe::uniform,
       {ubmsk, ubrev, uclea, uf2fp, uflo, uiadd3, uimad, uisetp, ulea, ulop3, up2ur, uplop3, upopc,
        uprmt, ur2up, usel, usgxt, ushf}},
      {Unit::uniform, Pipe::uniform_move, {uldc, umov, voteu}},
      {Unit::uniform, Pipe::to_uniform, {r2ur}},
      {Unit::fp64, Pipe::fp64, {dadd, dfma, dmul, dsetp}},
      {Unit::tensor, Pipe::tensor, {bmma, dmma, hmma, imma, qmma}},
      {Unit::warpgroup, Pipe::warpgroup, {bgmma, hgmma, igmma, qgmma}},
      {Unit::variable, Pipe::shared_memory, {atoms, lds, ldsm, movm, shfl, stas, sts, stsm}},
      {Unit::variable,
       Pipe::global_memory,
       {atom, atomg, ld, ldg, ldgmc, ldgsts, ldl, qspc, red, redas, redg, st, stg, stl}},
      {Unit::control, Pipe::global_memory, {ldgdepbar}},
      {Unit::variable, Pipe::constant_memory, {ldc}},
      {Unit::variable,
       Pipe::texture,
       {footprint, suatom, suld, suquery, sured, sust, tex, tld, tld4, tmml, txd, txq}},
      {Unit::variable, Pipe::special_function, {brev, f2f, f2i, fchk, flo, frnd, i2f, mufu, popc}},
      {Unit::variable, Pipe::special_register, {s2r, s2ur}},
      {Unit::variable, Pipe::other, {match, redux}},
      {Unit::control, Pipe::barrier, {bar, membar}},
      {Unit::control, Pipe::branch, {bra, break_, brx, brxu, call, exit, ret}},
  };
  return rows;
}

/// Forms that a modifier sends to another pipe than their opcode's. They have a fixed latency.
constexpr std::pair<std::string_view, Pipe> kPipesByModifier[] = {
    {"IMAD.WIDE", Pipe::imad_wide}, {"IMAD.HI", Pipe::imad_wide}, {"HFMA2.MMA", Pipe::fp16_mma}};

}  // namespace

void set_timing(Form& form) {
  for (const TimingRow& row : timing_rows()) {
    if (std::ranges::find(row.opcodes, form.opcode) == row.opcodes.end()) continue;
    form.unit = row.unit;
    form.pipe = row.pipe;
  }
  for (const auto& [start, pipe] : kPipesByModifier) {
    if (!form.text.starts_with(start)) continue;
    form.unit = Unit::fixed;
    form.pipe = pipe;
  }
}

}  // namespace ffmafix::isa
