#include "rewriter/files/listing.hpp"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <atomic>
#include <map>

#include "rewriter/report/listing_text.hpp"
#include "rewriter/support/file.hpp"
#include "rewriter/support/text.hpp"
#include "tests/support/compile.hpp"
#include "tests/support/must.hpp"
#include "tests/support/parallel.hpp"
#include "tests/support/skip.hpp"
#include "tests/support/text.hpp"
#include "tests/support/vendor.hpp"

namespace ffmafix::test {
namespace {

using Texts = std::map<std::pair<std::string, std::string>, std::string>;  // by section and offset

/// Each instruction of a listing, with single spaces and with numbered labels as offsets.
Texts instructions_in(std::string_view listing) {
  Texts texts;
  std::map<std::string, std::string> offsets;
  std::vector<std::string> labels;
  std::string section;
  for (const std::string& line : words_of(listing, "\n")) {
    if (line.starts_with(".text.")) section = line;
    if (line.starts_with(".L_x_")) labels.push_back(line.substr(0, line.find(':')));
    if (!trim(line).starts_with("/*")) continue;
    const std::string offset(between(line, "/*", "*/"));
    for (const std::string& label : std::exchange(labels, {})) offsets[label] = offset;
    texts[{section, offset}] = join(words_of(between(line, "*/", ";")), " ");
  }
  for (auto& [place, text] : texts) {
    for (std::size_t at = 0; (at = text.find(".L_x_", at)) != std::string::npos;) {
      const std::size_t length = text.find_first_not_of("0123456789", at + 5) - at;
      text.replace(at, length, offsets[text.substr(at, length)]);
    }
  }
  return texts;
}

struct Tally {
  std::atomic<std::size_t> instructions = 0, raw = 0;
};

void compare_with_nvdisasm(const Toolkit& toolkit, ByteView cubin, Tally& tally) {
  std::string listing;
  for (const ListedFunction& function : must(list_cubin(cubin, {})).functions)
    listing += to_text(function);
  const Texts theirs = instructions_in(must(disassemble(toolkit, cubin)));
  Texts ours = instructions_in(listing);
  ASSERT_EQ(ours.size(), theirs.size());
  tally.instructions += theirs.size();
  for (const auto& [place, text] : theirs) {
    // nvdisasm repeats what attributes say of an instruction, such as that it spills.
    const std::string plain(
        contains(text, "BRANCH_TARGETS") ? text : trim(text.substr(0, text.find("(*"))));
    if (ours[place].starts_with(".word")) {
      ++tally.raw;
    } else {
      ASSERT_EQ(ours[place], plain) << place.first << place.second;
    }
  }
}

TEST(Listing, HasNvdisasmsTextForTheSharedKernels) {
  Tally tally;
  const std::vector<Source> sources = shared_kernels();
  for (const ToolkitChoice choice : kToolkitChoices) {
    FFMAFIX_NEED(const Toolkit toolkit, toolkit_of(choice));
    FFMAFIX_NEED(std::ignore, toolkit.tool("nvdisasm"));
    // Starting nvdisasm is slow, so a sample gives each kernel one target, in turn.
    const std::vector<std::string> targets = toolkit.targets();
    parallel_for(sources.size() * targets.size(), [&](std::size_t i) {
      const std::size_t source = i / targets.size(), target = i % targets.size();
      if (!sources[source].supports(targets[target]) ||
          (!full_sweep() && source % targets.size() != target))
        return;
      compare_with_nvdisasm(
          toolkit, must(compile_cubin(toolkit, sources[source], {.target = targets[target]})),
          tally);
    });
  }
  fmt::print("{} instructions have nvdisasm's text\n", tally.instructions.load());
  EXPECT_GT(tally.instructions, 5000U);
  EXPECT_EQ(tally.raw, 0U);
}

TEST(Listing, HasNvdisasmsTextForTheVendorCubins) {
  FFMAFIX_NEED(const Toolkit toolkit, default_toolkit());
  FFMAFIX_NEED(const auto paths, vendor_cubins(1 << 20));
  Tally tally;
  parallel_for(paths.size(), [&](std::size_t i) {
    compare_with_nvdisasm(toolkit, must(read_file(paths[i])), tally);
  });
  fmt::print("{} instructions, {} of them raw\n", tally.instructions.load(), tally.raw.load());
  EXPECT_LT(1000 * tally.raw, tally.instructions);
}

ListedFunction function_of(const std::vector<std::string>& texts) {
  ListedFunction function{.name = "k"};
  for (const std::string& text : texts)
    function.instructions.push_back(
        {.offset = std::uint32_t(16 * function.instructions.size()), .text = text});
  return function;
}

TEST(Listing, PairsAnFfmaWithTheLastOfItsReplacement) {
  const ListedFunction left = function_of({"NOP ;", "FFMA R4, R2, R3, R4 ;", "BRA `(.L_x_0) ;"});
  const ListedFunction right =
      function_of({"NOP ;", "FMUL R7, R2, R3 ;", "FADD R4, R7, R4 ;", "BRA `(.L_x_3) ;"});
  EXPECT_EQ(to_text(left, right, false),
            ".text.k:\n"
            "/*0000*/       NOP ;                   /*0000*/       NOP ;\n"
            "                                     > /*0010*/       FMUL R7, R2, R3 ;\n"
            "/*0010*/       FFMA R4, R2, R3, R4 ; | /*0020*/       FADD R4, R7, R4 ;\n"
            "/*0020*/       BRA `(.L_x_0) ;         /*0030*/       BRA `(.L_x_3) ;\n");
  EXPECT_EQ(count_of(to_text(left, right, true), "\x1b[32m"), 2U);
}

}  // namespace
}  // namespace ffmafix::test
