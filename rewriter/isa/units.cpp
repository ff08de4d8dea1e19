#include "rewriter/isa/units.hpp"

#include <string>

namespace ffmafix::isa {
namespace {

struct TimingRow {
  Unit unit;
  Pipe pipe;
  std::string_view mnemonics;  // each between spaces
};

// Fixed or variable is as ptxas has it: it gives scoreboards to the latter. A mnemonic without a
// row is Unit::control, across which nothing moves.
constexpr TimingRow kTimings[] = {
    {Unit::fp32, Pipe::fp32, " FFMA FMUL FADD "},
    {Unit::fixed, Pipe::fp32, " FSWZADD "},
    {Unit::imad, Pipe::imad, " IMAD IDP "},
    {Unit::fixed, Pipe::imad, " VIADD "},
    {Unit::fixed, Pipe::imad_wide, " IMAD.WIDE IMAD.HI "},
    {Unit::alu, Pipe::alu, " LOP3 SEL FSEL FSETP ISETP PRMT MOV IADD3 SHF LEA FMNMX IMNMX PLOP3 "},
    {Unit::fixed, Pipe::alu,
     " BMSK F2FP F2IP FSET I2FP I2I I2IP IABS P2R R2P SGXT VABSDIFF VABSDIFF4 VIADDMNMX VIMNMX"
     " VIMNMX3 "},
    {Unit::fixed, Pipe::fp16, " HADD2 HFMA2 HMNMX2 HMUL2 HSET2 HSETP2 VHMNMX "},
    {Unit::fixed, Pipe::fp16_mma, " HFMA2.MMA "},
    {Unit::fixed, Pipe::vote, " VOTE "},
    {Unit::fixed, Pipe::nop, " NOP "},
    {Unit::fixed, Pipe::other, " CS2R "},
    {Unit::uniform, Pipe::uniform,
     " UBMSK UBREV UCLEA UF2FP UFLO UIADD3 UIMAD UISETP ULEA ULOP3 UP2UR UPLOP3 UPOPC UPRMT UR2UP"
     " USEL USGXT USHF "},
    {Unit::uniform, Pipe::uniform_move, " ULDC UMOV VOTEU "},
    {Unit::uniform, Pipe::to_uniform, " R2UR "},
    {Unit::fp64, Pipe::fp64, " DADD DFMA DMUL DSETP "},
    {Unit::tensor, Pipe::tensor, " BMMA DMMA HMMA IMMA QMMA "},
    {Unit::warpgroup, Pipe::warpgroup, " BGMMA HGMMA IGMMA QGMMA "},
    {Unit::variable, Pipe::shared_memory, " ATOMS LDS LDSM MOVM SHFL STAS STS STSM "},
    {Unit::variable, Pipe::global_memory,
     " ATOM ATOMG LD LDG LDGMC LDGSTS LDL QSPC RED REDAS REDG ST STG STL "},
    {Unit::control, Pipe::global_memory, " LDGDEPBAR "},
    {Unit::variable, Pipe::constant_memory, " LDC "},
    {Unit::variable, Pipe::texture,
     " FOOTPRINT SUATOM SULD SUQUERY SURED SUST TEX TLD TLD4 TMML TXD TXQ "},
    {Unit::variable, Pipe::special_function, " BREV F2F F2I FCHK FLO FRND I2F MUFU POPC "},
    {Unit::variable, Pipe::special_register, " S2R S2UR "},
    {Unit::variable, Pipe::other, " MATCH REDUX "},
    {Unit::control, Pipe::barrier, " BAR MEMBAR "},
    {Unit::control, Pipe::branch, " BRA BREAK BRX BRXU CALL EXIT RET "},
};

std::string_view timed_name(const Form& form) {
  for (const std::string_view name : {"IMAD.WIDE", "IMAD.HI", "HFMA2.MMA"}) {
    if (form.text.starts_with(name)) return name;
  }
  return form.mnemonic;
}

}  // namespace

void set_timing(Form& form) {
  const std::string key = ' ' + std::string(timed_name(form)) + ' ';
  for (const TimingRow& row : kTimings) {
    if (row.mnemonics.find(key) == std::string_view::npos) continue;
    form.unit = row.unit;
    form.pipe = row.pipe;
    return;
  }
}

}  // namespace ffmafix::isa
