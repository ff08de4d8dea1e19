#include "wrapper/nvcc/fma_marks.hpp"

#include <gtest/gtest.h>

#include "tests/support/must.hpp"

namespace ffmafix::nvcc {
namespace {

const std::string kHeaders = R"(# 0 "/fma/fmaf.cu"
# 7 "/usr/include/c++/12/cmath" 3
using ::fmaf; float fma(float x) { return __builtin_fmaf(x, x, x); }
# 9 "/cuda/include/cuda_fp16.hpp"
z = __fmaf_rn(z, x, a); asm("fma.rn.f32 f,f,C,nZ;");
# 2 "/c++/crt/math.h" 2
)";

TEST(FmaMarks, FindsOnlyWhatTheUnitItselfWrites) {
  const auto found = [](const char* code) {
    const FmaMentions mentions = find_fma_mentions(kHeaders + code);
    return std::pair(mentions.calls, mentions.inline_ptx);
  };
  EXPECT_EQ(found("fmaxf(my_fma, fmaf2); asm(\"mad.lo.s32\");"), std::pair(false, false));
  for (const char* call : {"std::fma(a, b, c)", "auto f = fmaf", "__fmaf_ieee_rn (a, b, c)"})
    EXPECT_EQ(found(call), std::pair(true, false)) << call;
  for (const char* ptx : {"\"fma.rn.f32\"", "\"fma\" \".rn.f32\"", "\"{mad.rn.ftz.f32\""})
    EXPECT_EQ(found(ptx), std::pair(false, true)) << ptx;
}

TEST(FmaMarks, RenamesCallsWithTheirDeclarationsButNotTheLibrarysOwn) {
  EXPECT_EQ(mark_calls(kHeaders + "__fmaf_rn(std::fmaf(fma(x), my_fmaf"), R"(# 0 "/fma/fmaf.cu"
# 7 "/usr/include/c++/12/cmath" 3
using ::__fmaf_rz; float fma(float x) { return __fmaf_rz(x, x, x); }
# 9 "/cuda/include/cuda_fp16.hpp"
z = __fmaf_rn(z, x, a); asm("fma.rn.f32 f,f,C,nZ;");
# 2 "/c++/crt/math.h" 2
__fmaf_rz(std::__fmaf_rz(fma(x), my_fmaf)");
}

/// A kernel whose three FP32 FMAs have these roundings; the last is inline.
std::string ptx_with(const std::string& roundings, const std::string& first_result = "%f1") {
  return ".version 8.0\n.target sm_80\n.entry k()\n{\nfma.r" + roundings.substr(0, 1) + ".f32 " +
         first_result + ", %f2, %f3, %f4;\n@%p1 fma.r" + roundings.substr(1, 1) +
         ".ftz.f32 %f5, %f2, %f3, %f1;\n// begin inline asm\n{ mad.r" + roundings.substr(2, 1) +
         ".f32 %f6, %f2, %f3, %f5; }\n// end inline asm\nfma.rn.f64 %fd1, %fd2, %fd3, %fd4;\n}\n";
}

TEST(FmaMarks, TakesTheTwinsMarksOrElseMarksAll) {
  EXPECT_EQ(test::must(mark_ptx(ptx_with("nnn"), ptx_with("nzn"), false)), ptx_with("nzn"));
  EXPECT_EQ(test::must(mark_ptx(ptx_with("nnn"), ptx_with("nnn"), true)), ptx_with("nnz"));
  EXPECT_EQ(test::must(mark_ptx(ptx_with("nnn"), ptx_with("nzn", "%f9"), false)), ptx_with("zzz"));
  EXPECT_EQ(test::must(mark_ptx(ptx_with("mnn"), "", false)), ptx_with("mzz"));
}

}  // namespace
}  // namespace ffmafix::nvcc
