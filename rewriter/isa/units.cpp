#include "rewriter/isa/units.hpp"

#include <string>

namespace ffmafix::isa {
namespace {

struct UnitRow {
  Unit unit;
  std::string_view mnemonics;  // each between spaces
};

// Fixed or variable is as ptxas has it: it gives scoreboards to the latter. A mnemonic without a
// row is Unit::control, across which nothing moves.
constexpr UnitRow kUnits[] = {
    {Unit::fp32, " FFMA FMUL FADD "},
    {Unit::imad, " IMAD IDP "},
    {Unit::alu, " LOP3 SEL FSEL FSETP ISETP PRMT MOV IADD3 SHF LEA FMNMX IMNMX PLOP3 "},
    {Unit::fixed,
     " BMSK CS2R F2FP F2IP FSET FSWZADD HADD2 HFMA2 HMNMX2 HMUL2 HSET2 HSETP2 I2FP I2I I2IP IABS"
     " NOP P2R R2P SGXT VABSDIFF VABSDIFF4 VHMNMX VIADD VIADDMNMX VIMNMX VIMNMX3 VOTE "},
    {Unit::uniform,
     " R2UR UBMSK UBREV UCLEA UF2FP UFLO UIADD3 UIMAD UISETP ULDC ULEA ULOP3 UMOV UP2UR UPLOP3"
     " UPOPC UPRMT UR2UP USEL USGXT USHF VOTEU "},
    {Unit::fp64, " DADD DFMA DMUL DSETP "},
    {Unit::tensor, " BMMA DMMA HMMA IMMA QMMA "},
    {Unit::warpgroup, " BGMMA HGMMA IGMMA QGMMA "},
    {Unit::variable,
     " ATOM ATOMG ATOMS BREV F2F F2I FCHK FLO FOOTPRINT FRND I2F LD LDC LDG LDGMC LDGSTS LDL LDS"
     " LDSM MATCH MOVM MUFU POPC QSPC RED REDAS REDG REDUX S2R S2UR SHFL ST STAS STG STL STS STSM"
     " SUATOM SULD SUQUERY SURED SUST TEX TLD TLD4 TMML TXD TXQ "},
};

}  // namespace

Unit unit_of(const Form& form) {
  if (form.text.starts_with("IMAD.WIDE") || form.text.starts_with("IMAD.HI")) return Unit::fixed;
  const std::string key = ' ' + std::string(form.mnemonic) + ' ';
  for (const UnitRow& row : kUnits) {
    if (row.mnemonics.find(key) != std::string_view::npos) return row.unit;
  }
  return Unit::control;
}

}  // namespace ffmafix::isa
