// The check against the emulator, which shares none of its arithmetic and none of its analysis.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <cmath>
#include <random>

#include "rewriter/check/check.hpp"
#include "rewriter/check/meaning.hpp"
#include "rewriter/check/semantics/operands.hpp"
#include "rewriter/check/terms/arithmetic.hpp"
#include "rewriter/isa/instruction.hpp"
#include "rewriter/isa/parse.hpp"
#include "rewriter/isa/print.hpp"
#include "rewriter/support/text.hpp"
#include "tests/support/compare.hpp"
#include "tests/support/compile.hpp"
#include "tests/support/must.hpp"
#include "tests/support/rewriting/emulation.hpp"
#include "tests/support/rewriting/rewriting.hpp"
#include "tests/support/skip.hpp"
#include "tests/support/vendor.hpp"

namespace ffmafix::check {
namespace {

using isa::Word;
using test::must;

/// Runs listings for sm_90 in which no instruction overlaps another.
class CheckAgainstEmulator : public testing::Test {
 protected:
  static constexpr isa::Arch kArch = isa::Arch::sm_90;
  static constexpr unsigned kPrologue = 4;  // instructions

  void SetUp() override {
    FFMAFIX_NEED(const test::Toolkit toolkit, test::default_toolkit());
    host_ = must(test::compile_cubin(toolkit, test::shared_kernel("accumulators"), {"sm_90"}));
    launch_ = test::shared_kernel_launch("accumulators", 1);
    launch_.grid = {1, 1, 1};
    launch_.block = {32, 1, 1};
  }

  /// `lines` find the lane in R0, and leave R2 and R3 alone. Then R4 is stored.
  std::vector<Word> program(std::vector<std::string> lines) const {
    lines.insert(lines.begin(), {"[B------:R-:W0:Y:S15] S2R R0, SR_TID.X",
                                 "[B0-----:R-:W-:Y:S15] MOV R2, c[0x0][0x218]",
                                 "MOV R3, c[0x0][0x21c]", "IMAD.WIDE R2, R0, 0x4, R2"});
    lines.insert(lines.end(), {"STG.E desc[UR4][R2.64], R4", "EXIT"});
    std::string sass;
    for (const std::string& line : lines)
      sass += (line[0] == '[' ? "" : "[B------:R-:W-:Y:S15] ") + line + " ;";
    return must(isa::assemble(kArch, sass));
  }

  Bytes cubin_of(const std::vector<Word>& words) const {
    std::size_t next = 0;
    Bytes cubin = test::with_each_word(
        host_, [&](Word word) { return next < words.size() ? words[next++] : word; });
    EXPECT_EQ(next, words.size());
    return cubin;
  }

  std::optional<std::vector<std::uint32_t>> results_of(ByteView cubin) const {
    const Result<emulator::Run> run = emulator::emulate(cubin, launch_);
    return run ? std::optional(test::elements_of<std::uint32_t>(run->arguments[1])) : std::nullopt;
  }

  unsigned below(std::size_t bound) { return unsigned(dice_() % bound); }

  std::mt19937 dice_{1};

 private:
  Bytes host_;
  emulator::Launch launch_;
};

std::uint64_t value_of(const Terms& terms, Value value) {
  const Term& term = terms[value];
  std::array<std::uint64_t, 3> inputs{};
  for (unsigned i = 0; i < input_count(term.op); ++i)
    inputs[i] = value_of(terms, term.inputs[i].value);
  return compute(term, inputs);
}

// clang-format off
constexpr const char* kForms[] = {
    "FMUL R4, R6, R8", "FADD R4, R6, R8", "FADD R4, R6, 1.5", "FFMA R4, R6, R8, R10", "FFMA R4, R6, R8, 0.5",
    "FSEL R4, R6, R8, P1", "FMNMX R4, R6, R8, P1", "FSET.BF.LT.AND R4, R6, R8, P1",
    "FSETP.LT.AND P0, PT, R6, R8, P1", "ISETP.LT.AND P0, PT, R6, R8, P1", "PLOP3.LUT P0, PT, P1, P2, !P1, 0x5a, 0x0",
    "IADD3 R4, R6, R8, R10", "VIADD R4, R6, R8", "IMAD R4, R6, R8, R10", "IMAD R4, R6, R8, 0x7", "IMAD.WIDE R4, R6, R8, R10",
    "IMAD.HI R4, R6, R8, R10", "LEA R4, R6, R8, 0x3", "LEA.HI R4, R6, R8, R10, 0x3", "LEA.HI.SX32 R4, R6, R8, 0x3",
    "SHF.L.U32 R4, R6, R8, R10", "SHF.R.S32.HI R4, R6, R8, R10", "LOP3.LUT P0, R4, R6, R8, R10, 0xe8, !PT",
    "SEL R4, R6, R8, P1", "VIMNMX R4, R6, R8, P1", "IABS R4, R6", "PRMT R4, R6, R8, R10", "IDP.4A.S8.U8 R4, R6, R8, R10",
    "F2I R4, R6", "I2F R4, R6", "I2FP.F32.S32 R4, R6", "FRND R4, R6", "MUFU.RCP R4, R6", "MUFU.EX2 R4, R6",
    "F2F.F64.F32 R4, R6", "F2F.F32.F64 R4, R6", "DMUL R4, R6, R8", "DADD R4, R6, R8", "DADD R4, R6, 1.5", "DFMA R4, R6, R8, R10",
};
// clang-format on

TEST_F(CheckAgainstEmulator, ComputesEachInstructionThatItModels) {
  constexpr Slot kFirstSource = 6, kSources = 6;
  const unsigned trials = test::full_sweep() ? 2000 : 60;
  MixedOperands mixed({0x40200000, 0x4f000000});
  for (const char* form : kForms) {
    const Word plain = must(isa::assemble(kArch, std::string(form) + " ;")).front();
    unsigned compared = 0;
    for (unsigned trial = 0; trial < trials; ++trial) {
      Instruction instruction{plain};
      for (unsigned flips = below(4); flips > 0; --flips)
        instruction.word ^= Word{1} << (below(6) == 0 ? 62 + below(2) : 72 + below(9));
      if (!isa::decode(kArch, instruction.word) ||
          !isa::decode_effects(kArch, instruction.word, instruction.effects))
        continue;

      Terms terms;
      Machine machine;
      std::vector<std::string> lines;
      std::array<std::uint32_t, kSources> operands{};
      mixed.draw(operands);
      for (Slot i = 0; i < kSources; ++i) {
        machine.set(kFirstSource + i, terms.immediate(operands[i]));
        lines.push_back(fmt::format("MOV R{}, {:#x}", kFirstSource + i, operands[i]));
      }
      for (Slot predicate = 0; predicate < 7; ++predicate) {
        const unsigned holds = below(2);
        machine.set(kPredicateSlots + predicate, terms.immediate(holds));
        lines.push_back(
            fmt::format("ISETP.{}.AND P{}, PT, RZ, RZ, PT", holds != 0 ? "EQ" : "NE", predicate));
      }
      const std::optional<Results> results = results_of_inserted(instruction, machine, terms);
      if (!results) continue;
      const auto [slot, value] = results->begin()[below(results->size())];
      const std::size_t place = kPrologue + lines.size();
      lines.insert(lines.end(),
                   {"NOP", slot >= kPredicateSlots ? "SEL R4, RZ, 0x1, !P0"
                                                   : fmt::format("MOV R4, R{}", slot)});
      std::vector<Word> words = program(lines);
      words[place] = instruction.word;
      const auto emulated = results_of(cubin_of(words));
      if (!emulated) continue;
      ++compared;
      // Which NaN the FP64 unit gives is not modelled.
      const Term& part = terms[value];
      if ((part.op == Op::low || part.op == Op::high) &&
          terms[part.inputs[0].value].op != Op::multiply_wide &&
          std::isnan(std::bit_cast<double>(value_of(terms, part.inputs[0].value))))
        continue;
      ASSERT_EQ(value_of(terms, value), emulated->front())
          << isa::print(kArch, instruction.word, 0) << " after " << testing::PrintToString(lines);
    }
    EXPECT_GT(compared, trials / 8) << form;
  }
}

/// Integer code on four registers, with guards, forward branches and a loop. Much of it is dead.
class RandomCode : public CheckAgainstEmulator {
 protected:
  static constexpr unsigned kBody = 10, kLength = 14;

  std::string reg() { return fmt::format("R{}", 4 + below(4)); }

  std::string arithmetic() {
    constexpr const char* kGuards[] = {"", "", "", "", "@P0 ", "@!P0 ", "@P1 "};
    constexpr const char* kOperations[] = {"MOV {0}, {1}",
                                           "MOV {0}, 0x3",
                                           "IADD3 {0}, {1}, {2}, RZ",
                                           "IADD3 {0}, {1}, 0x1, RZ",
                                           "SHF.L.U32 {0}, {1}, 0x1, RZ",
                                           "LOP3.LUT {0}, {1}, {2}, RZ, 0x3c, !PT",
                                           "SEL {0}, {1}, {2}, P1",
                                           "ISETP.LT.AND P{3}, PT, {1}, {2}, PT"};
    const std::string guard = kGuards[below(std::size(kGuards))], dest = reg(), a = reg(),
                      b = reg();
    const char* operation = kOperations[below(std::size(kOperations))];
    return guard + fmt::format(fmt::runtime(operation), dest, a, b, below(2));
  }

  std::vector<std::string> draw() {
    std::vector<std::string> lines{"MOV R8, 0x3",
                                   "IMAD R4, R0, 0x3779b97f, R2",
                                   "IMAD R5, R4, R4, R0",
                                   "IMAD R6, R5, R4, R0",
                                   "IMAD R7, R6, R5, R0",
                                   "ISETP.LT.AND P0, PT, R5, RZ, PT",
                                   "ISETP.LT.AND P1, PT, R6, RZ, PT",
                                   arithmetic(),
                                   arithmetic(),
                                   arithmetic()};
    const auto offset = [](std::size_t line) { return (kPrologue + line) * isa::kWordBytes; };
    const std::size_t loop_end = kBody + kLength - 3;
    while (lines.size() < loop_end) {
      const std::size_t ahead = std::min(loop_end, lines.size() + 2 + below(3));
      lines.push_back(
          below(6) != 0 ? arithmetic()
                        : fmt::format("@{}P0 BRA {:#x}", below(2) == 0 ? "" : "!", offset(ahead)));
    }
    lines.insert(lines.end(), {"IADD3 R8, R8, -0x1, RZ", "ISETP.NE.AND P2, PT, R8, RZ, PT",
                               fmt::format("@P2 BRA {:#x}", offset(kBody))});
    return lines;
  }

  /// Deletes, replaces, repeats or exchanges arithmetic.
  void mutate(std::vector<std::string>& lines) {
    constexpr unsigned kFirst = kBody - 3;
    std::string &line = lines[kFirst + below(kLength)], &other = lines[kFirst + below(kLength)];
    if (contains(line, "BRA") || contains(other, "BRA")) return;
    switch (below(5)) {
      case 0: line = arithmetic(); break;
      case 1: line = other; break;
      case 2: std::swap(line, other); break;
      default: line = "NOP";
    }
  }
};

TEST_F(RandomCode, ThatIsAcceptedForOtherCodeGivesItsResults) {
  const unsigned count = test::full_sweep() ? 40'000 : 800;
  unsigned accepted = 0;
  for (unsigned i = 0; i < count; ++i) {
    const std::vector<std::string> lines = draw();
    std::vector<std::string> changed = lines;
    while (changed == lines || below(3) == 0) mutate(changed);
    const Bytes original = cubin_of(program(lines)), rewritten = cubin_of(program(changed));
    if (!verify(original, rewritten)) continue;
    ++accepted;
    ASSERT_EQ(results_of(original).value(), results_of(rewritten).value())
        << testing::PrintToString(lines) << "\n"
        << testing::PrintToString(changed);
  }
  fmt::print("{} changed, {} accepted\n", count, accepted);
  EXPECT_GT(accepted, count / 5);
  EXPECT_LT(accepted, count * 4 / 5);
}

}  // namespace
}  // namespace ffmafix::check
