#include <fmt/core.h>
#include <gtest/gtest.h>

#include <set>

#include "rewriter/isa/decode.hpp"
#include "rewriter/isa/parse.hpp"
#include "rewriter/isa/print.hpp"
#include "rewriter/support/file.hpp"
#include "rewriter/support/text.hpp"
#include "tests/rewriter/isa/oracle/nvdisasm.hpp"
#include "tests/rewriter/isa/oracle/samples.hpp"
#include "tests/support/compile.hpp"
#include "tests/support/files.hpp"
#include "tests/support/must.hpp"
#include "tests/support/skip.hpp"
#include "tests/support/vendor.hpp"

namespace ffmafix::isa {
namespace {

using test::must;

constexpr std::uintmax_t kVendorBytes = 8 << 20;
/// ALD and AST, which only graphics shaders have, and some of whose words stop nvdisasm.
constexpr unsigned kAttributeLoad = 0x121, kAttributeStore = 0x122;

/// The words that ptxas emits: for our kernels on every target, and in the vendor cubins.
const WordKinds& compiled_words() {
  static const WordKinds kinds = [] {
    WordKinds found;
    std::vector<test::Source> sources = test::shared_kernels();
    sources.push_back(
        test::read_source(test::repository_path("tests/rewriter/isa/oracle/features.cu")));
    for (const test::ToolkitChoice choice : test::kToolkitChoices) {
      const Result<test::Toolkit> toolkit = test::toolkit_of(choice);
      for (const std::string& target : toolkit ? toolkit->targets() : std::vector<std::string>{}) {
        for (const test::Source& source : sources) {
          if (!source.supports(target)) continue;
          found.add_cubin(must(test::compile_cubin(*toolkit, source, {.target = target})));
        }
      }
    }
    for (const auto& path : must(test::vendor_cubins(kVendorBytes))) {
      found.add_cubin(must(read_file(path)));
    }
    return found;
  }();
  return kinds;
}

std::string show(const Line& line) { return fmt::format("{:032x} {}", line.word, line.text); }

/// nvdisasm follows these, or charts a calling convention for them.
bool changes_flow(Opcode opcode) {
  using enum Opcode;
  return is_one_of(opcode, {bpt, bra, break_, brx, brxu, bssy, bsync, call, exit, jmp, jmx, jmxu,
                            kill, ret, rtt, warpsync});
}

/// nvdisasm does not chart the predicates where they move as one register.
RegisterSet uncharted(Opcode opcode) {
  RegisterSet registers;
  if (opcode == Opcode::p2r || opcode == Opcode::r2p) registers = RegisterSet::all_predicates();
  for (unsigned i = 0; i < 7 && (opcode == Opcode::up2ur || opcode == Opcode::ur2up); ++i)
    registers.insert(UniformPred(i));
  return registers;
}

/// Words that ptxas does not emit. nvdisasm charts no operand that starts below UR4, takes URZ for
/// UR60 in SYNCS.CAS, and hides a predicate of ULDC and of VIMNMX after a URZ or a PT.
bool is_charted_oddly(Arch arch, const Line& line) {
  const auto reserved = RegisterSet::of(UniformReg{0}, UniformReg{1}, UniformReg{2}, UniformReg{3});
  const Effects effects = decode_effects(arch, line.word).value_or(Effects{});
  return (effects.reads | effects.writes).intersects(reserved) ||
         (effects.opcode == Opcode::syncs && contains(line.text, "UR60")) ||
         (effects.opcode == Opcode::uldc && contains(line.text, ", [0x")) ||
         (effects.opcode == Opcode::vimnmx && Field{81, 3}.get(line.word) == 7);
}

class AgainstNvdisasm : public testing::TestWithParam<Arch> {
 protected:
  void SetUp() override {
    FFMAFIX_NEED(toolkit_, test::older_toolkit());
    FFMAFIX_NEED(std::ignore, test::vendor_cubins(kVendorBytes));
  }

  std::vector<Line> lines_of(const std::vector<Word>& words) const {
    return nvdisasm_lines(toolkit_, GetParam(), words);
  }

  void expect_same_registers(std::vector<Line> lines) const {
    std::erase_if(lines, [](const Line& line) {
      const std::optional<Effects> effects = decode_effects(GetParam(), line.word);
      EXPECT_TRUE(effects) << "not decoded: " << show(line);
      return !effects || changes_flow(effects->opcode);
    });
    std::vector<Word> words;
    words.reserve(lines.size());
    for (const Line& line : lines) words.push_back(line.word);
    const std::vector<Marks> marks = nvdisasm_marks(toolkit_, GetParam(), words);
    ASSERT_EQ(marks.size(), lines.size());
    for (std::size_t i = 0; i < lines.size(); ++i) {
      const Effects effects = decode_effects(GetParam(), words[i]).value();
      const RegisterSet ignored = uncharted(effects.opcode);
      EXPECT_TRUE(effects.reads - ignored == marks[i].reads - ignored)
          << "other reads: " << show(lines[i]) << print(effects.reads) << ", not "
          << print(marks[i].reads);
      EXPECT_TRUE(effects.writes - ignored == marks[i].writes - ignored)
          << "other writes: " << show(lines[i]) << print(effects.writes) << ", not "
          << print(marks[i].writes);
    }
  }

  test::Toolkit toolkit_;
};

TEST_P(AgainstNvdisasm, CompiledCodeHasTheSameTextAndRegisters) {
  const std::vector<Word> words = compiled_words().words(GetParam());
  const std::vector<Line> lines = lines_of(words);
  ASSERT_GT(words.size(), 100U);
  EXPECT_EQ(lines.size(), words.size());
  for (const Line& line : lines) {
    const std::string text = print(GetParam(), line.word, line.offset);
    EXPECT_TRUE(text == line.text) << "other text: " << show(line) << " " << text;
    const Result<Word> parsed =
        parse(GetParam(), print_control(line.word) + ' ' + text, line.offset);
    EXPECT_TRUE(parsed && print(GetParam(), *parsed, line.offset) == text)
        << "not parsed: " << show(line);
  }
  expect_same_registers(lines);
}

TEST_P(AgainstNvdisasm, RandomWordsHaveTheSameRegisters) {
  const unsigned scale = test::full_sweep() ? 16 : 1;
  std::vector<Word> words = words_of_every_form(GetParam(), 2 * scale);
  for (const Word word : words_of_every_opcode(GetParam(), scale)) words.push_back(word);
  std::erase_if(words, [](Word word) {
    return kOperation.get(word) == kAttributeLoad || kOperation.get(word) == kAttributeStore;
  });
  std::vector<Line> lines = lines_of(words);
  std::erase_if(lines, [](const Line& line) { return is_charted_oddly(GetParam(), line); });
  ASSERT_GT(lines.size(), 500U);
  expect_same_registers(lines);
}

INSTANTIATE_TEST_SUITE_P(, AgainstNvdisasm, testing::ValuesIn(kArchs), [](const auto& info) {
  return "sm_" + std::to_string(sm_number(info.param));
});

}  // namespace
}  // namespace ffmafix::isa
