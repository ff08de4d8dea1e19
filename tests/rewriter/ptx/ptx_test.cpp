#include <fmt/core.h>
#include <gmock/gmock.h>

#include "rewriter/ptx/census.hpp"
#include "tests/support/command.hpp"
#include "tests/support/files.hpp"
#include "tests/support/must.hpp"
#include "tests/support/skip.hpp"
#include "tests/support/text.hpp"
#include "tests/support/toolkit.hpp"

namespace ffmafix::ptx {
namespace {

using test::must;
using testing::HasSubstr;

constexpr std::string_view kHeader = ".version 7.8\n.target sm_80\n.address_size 64\n";

std::string with_body(std::string_view body) {
  return fmt::format("{}.visible .entry k()\n{{\n{}\n}}\n", kHeader, body);
}

std::string error_of(const std::string& text) {
  const Result<Module> module = read(text);
  return module ? "no error" : module.error().cause;
}

unsigned sources_in(std::string_view body) {
  const std::string text = with_body(body);
  return take_census(must(read(text))).at(0).total()[Rule::ffma];
}

TEST(PtxReader, KeepsEveryByte) {
  const std::string text =
      "\xef\xbb\xbf// gr\xc3\xbc\xc3\x9f"
      "e; }\r\n.version 8.0 .target sm_80, debug\r\n"
      ".file 1 \"a \\\" ; {.cu\", 12, 34\n"
      ".global .u32 table[2] = {1, /* } */ 2};\n"
      ".extern .func (.param .b32 r) callee (.param .b32 a);\n"
      ".entry k() .maxntid 32, 1, 1 .pragma \"nounroll\"; {\t.reg .f32 %f<3>;\n"
      "  .loc 1 2 3, function_name $L__s+1, inlined_at 1 2 3 top: { @!%p1 bra top; }\n"
      "  proto: .callprototype (.param .b32 _) _ (.param .b32 _);\n"
      "  ld.shared::cta.v2.f32 {%f1, %f2}, [%r1+-4]; }\n"
      ".section .debug_str { $L__s: .b8 95, 0 }  // the end" +
      std::string(3, '\0');
  const Module module = must(read(text));
  EXPECT_EQ(write(module), text);
  EXPECT_EQ(module.target, "sm_80");
  ASSERT_EQ(module.functions.size(), 1);
  EXPECT_EQ(module.functions[0].name, "k");
  EXPECT_EQ(module.statements[module.functions[0].last - 1].head, "ld.shared::cta.v2.f32");
}

TEST(PtxReader, NeedsNoSpaceBeforeADirective) {
  const Module module =
      must(read(".version 3.2.target sm_35.address_size 64 .visible.entry k{exit;}"));
  EXPECT_EQ(module.target, "sm_35");
  EXPECT_EQ(module.functions.at(0).name, "k");
}

TEST(PtxReader, GivesTheLineAndColumnOfAnError) {
  EXPECT_THAT(error_of(with_body("mov.u32 %r1, 1\n  ret;")),
              HasSubstr("line 7, column 3: expected ',' or ';', found 'ret'"));
  EXPECT_THAT(error_of(with_body(".reg .f32 %f1\n fma.rn.f32 %f1, %f1, %f1, %f1;")),
              HasSubstr("line 7, column 2: expected ';'"));
  EXPECT_THAT(error_of(with_body(".reg .f32 %f<2>\n fma.rn.f32 %f1, %f1, %f1, %f1;")),
              HasSubstr("line 7, column 2: expected ';'"));
  EXPECT_THAT(error_of(with_body("ld.u32 %r1, [%r2;")), HasSubstr("column 17: expected ']'"));
  EXPECT_THAT(error_of(with_body(" /* open")), HasSubstr("line 6, column 2: this comment"));
  EXPECT_THAT(error_of(with_body("\x1b")), HasSubstr("unexpected character '\\x1b'"));
  EXPECT_THAT(error_of(with_body("{")), HasSubstr("expected '}', found the end"));
  EXPECT_THAT(error_of(with_body(std::string(2000, '{'))), HasSubstr("nested over 1024 deep"));
  EXPECT_THAT(error_of(".version 8.0\n"), HasSubstr("expected '.target'"));
}

TEST(PtxCensus, CountsInstructionsButNotCommentsOrNames) {
  EXPECT_EQ(sources_in("fma.rn.f32 a, b, c, d; @p mad.rn.ftz.f32 a, b, c, d;"), 2);
  EXPECT_EQ(sources_in("fma .rn /* spaced */ .f32 a, b, c, d;"), 1);
  EXPECT_EQ(sources_in("// fma.rn.f32 a, b, c, d;\n fma: mov.f32 fma, 0f00000000;"), 0);
  EXPECT_EQ(sources_in(".loc 1 1 1 fma.rn.f32 a, b, c, d;"), 1);
}

TEST(PtxCensus, ExpectsAProductFromAnInlinedFunction) {
  const std::string text = with_body("call f; add.f32 a, a, b;") + ".func f() { mul.f32 a, b, c; }";
  EXPECT_EQ(take_census(must(read(text))).at(0).contractible, 1);
}

TEST(PtxCensus, FindsSourcesExactlyWherePtxasMakesFfma) {
  FFMAFIX_NEED(const test::Toolkit toolkit, test::default_toolkit());
  FFMAFIX_NEED([[maybe_unused]] const auto nvdisasm, toolkit.tool("nvdisasm"));
  const std::vector<std::string> bodies = test::words_of(
      "fma.rn.f32 a,a,b,c|fma.rn.f64 x,x,y,y|fma.rn.f16x2 a,a,b,c|mad.lo.s32 a,a,b,c|"
      "div.rn.f32 a,a,b|div.rz.ftz.f32 a,a,b|div.full.f32 a,a,b|div.approx.f32 a,a,b|"
      "div.rn.f64 x,x,y|div.s32 a,a,b|rem.u64 x,x,y|rcp.rn.f32 a,a|rcp.approx.f32 a,a|"
      "rcp.rn.f64 x,x|sqrt.rn.f32 a,a|sqrt.approx.f32 a,a|sqrt.rn.f64 x,x|rsqrt.approx.f32 a,a|"
      "ex2.approx.f32 a,a|lg2.approx.f32 a,a;add.f32 a,a,c|sin.approx.f32 a,a|"
      "mul.f32 a,a,b;add.f32 a,a,c|mul.f32 a,a,b;sub.f32 a,c,a|mul.rn.f32 a,a,b;add.f32 a,a,c|"
      "mul.f32 a,a,b;add.rn.f32 a,a,c|div.full.f32 a,a,b;add.f32 a,a,c|"
      "rcp.approx.f32 a,a;add.f32 a,a,c",
      "|");
  std::string text(kHeader);
  for (std::size_t i = 0; i < bodies.size(); ++i) {
    text += fmt::format(
        ".entry k{}(.param .u64 p) {{ .reg .b32 a,b,c; .reg .b64 q,x,y; ld.param.u64 q,[p];"
        "ld.b32 a,[q]; ld.b32 b,[q+4]; ld.b32 c,[q+8]; ld.b64 x,[q+16]; ld.b64 y,[q+24];"
        "{}; st.b32 [q],a; st.b64 [q+16],x; }}\n",
        i, bodies[i]);
  }
  const test::TemporaryFolder folder;
  must(test::output_of({{toolkit.root() / "bin/ptxas", "-arch=sm_80", folder.write("k.ptx", text),
                         "-o", folder / "k.cubin"}}));
  const std::string sass =
      must(test::disassemble(toolkit, as_bytes(test::read_text(folder / "k.cubin"))));

  const std::vector<Census> censuses = take_census(must(read(text)));
  for (std::size_t i = 0; i < bodies.size(); ++i) {
    const std::string_view code = test::between(sass, fmt::format("\n.text.k{}:", i), ".section");
    ASSERT_THAT(std::string(code), HasSubstr("EXIT"));
    EXPECT_EQ(censuses.at(i).total()[Rule::ffma] != 0, code.find("FFMA") != code.npos) << bodies[i];
  }
}

}  // namespace
}  // namespace ffmafix::ptx
