#include "tests/support/compile.hpp"
#include "tests/wrapper/cli/program.hpp"

namespace ffmafix::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

/// Each function rounds differently once it is split. `k` reaches all but `other`.
constexpr const char* kCaller = R"(
  extern __device__ float far(float);
  __device__ __noinline__ float leaf(float x) { return fmaf(x, x, 0.3f); }
  static __device__ __noinline__ float middle(float x) { return fmaf(leaf(x), x, 0.1f); }
  __device__ __noinline__ float pointed(float x) { return fmaf(x, x, 0.7f); }
  __device__ __noinline__ float other(float x) {
    asm("fma.rn.f32 %0, %0, %0, %0;" : "+f"(x));  // under -G, fmaf is one function for all
    return x;
  }
  __device__ float (*volatile pointer)(float) = pointed;
  extern "C" __global__ void k(float* p) {
    p += 3 * threadIdx.x;
    p[0] = middle(p[0]), p[1] = far(p[1]), p[2] = pointer(p[2]);
  }
  extern "C" __global__ void second(float* p) { p[0] = other(p[0]); })";
constexpr const char* kCallee = R"(
  __device__ __noinline__ float deep(float x) { return fmaf(x, x, 0.6f); }
  __device__ float far(float x) { return fmaf(deep(x), x, 0.2f); })";

constexpr const char* kGone = "stock's bits are gone";

class Exact : public Program {
 protected:
  void compile(const char* file, const Source& source, const Build& build) const {
    folder.write(file, as_text(must(compile_cubin(toolkit, source, build))));
  }

  /// Makes a.cubin and b.cubin, and links them into `stock`.
  void compile_units() const {
    compile("a.cubin", {"caller", kCaller}, {"sm_80", {"-rdc=true"}, false});
    compile("b.cubin", {"callee", kCallee}, {"sm_80", {"-rdc=true"}, false});
    shell("nvcc -arch=sm_80 -dlink -cubin a.cubin b.cubin -o stock");
  }

  bool has_stock_bits(const std::string& file) const {
    folder.write("launch.json", R"({"kernel": "k", "grid": 1, "block": 32, "arguments": [
      {"type": "f32", "count": 96, "random": [0.5, 1]}]})");
    const auto finished = ffmafix({"emulate", file, "launch.json", "--against", "stock"});
    EXPECT_LT(finished.code, 2) << finished.err;
    return finished.code == 0;
  }

  std::string split_functions(const std::string& report) const {
    return shell("python3 -c \"import json; print(*[k['name'] for c in json.load(open('" + report +
                 "'))['cubins'] for k in c['kernels'] if k['ffma_split']])\"");
  }
};

TEST_F(Exact, ReachesAllThatAKernelCallsAndNoMore) {
  compile_units();
  shell("ffmafix rewrite stock -o out");
  ASSERT_FALSE(has_stock_bits("out"));
  const Source whole{"whole", std::string(kCaller) + kCallee};
  for (const Build& build : {Build{}, Build{"sm_90", {"-rdc=true"}}, Build{"sm_80", {"-G"}}}) {
    if (!build.flags.empty()) compile("stock", whole, build);
    EXPECT_THAT(shell("ffmafix rewrite stock -o out --mode split --exact k --report r.json 2>&1"),
                Not(HasSubstr("warning")));
    EXPECT_TRUE(has_stock_bits("out"));
    EXPECT_EQ(split_functions("r.json"), "_Z5otherf\n");
  }
}

TEST_F(Exact, FollowsCallsBetweenTheUnitsOfOneFile) {
  compile_units();
  shell(
      "for u in a b; do fatbinary --create=$u.fatbin --image3=kind=elf,sm=80,file=$u.cubin; done;"
      "cat a.fatbin b.fatbin >both");
  EXPECT_THAT(shell("ffmafix rewrite both -o out --exact k --report r.json 2>&1"),
              AllOf(Not(HasSubstr("_Z3farf")), HasSubstr("a pointer leads to them from k")));
  EXPECT_EQ(split_functions("r.json"), "_Z5otherf\n");
  EXPECT_THAT(shell("fatbinary --create=linked --image3=kind=elf,sm=80,file=stock;"
                    "cat both linked >program; ffmafix rewrite program -o out --exact k 2>&1"),
              Not(HasSubstr("warning")));
}

TEST_F(Exact, NamesTheCalleesOfAnotherUnitUntilTheyAreExactToo) {
  compile_units();
  const auto build = [&](const std::string& patterns) {
    return shell("export FFMAFIX_EXACT='" + patterns + R"('; exec 2>&1
      for u in a b; do ffmafix-nvcc --ffmafix-step=rewrite $u.cubin new-$u.cubin; done
      ffmafix-nvcc -arch=sm_80 -dlink -cubin new-a.cubin new-b.cubin -o out)");
  };
  EXPECT_THAT(build("k"), AllOf(HasSubstr("cannot be reached here: _Z3farf\n"),
                                testing::ContainsRegex("already split FFMAs in .*_Z4deepf")));
  EXPECT_FALSE(has_stock_bits("out"));
  EXPECT_THAT(build("k, far"), AllOf(Not(HasSubstr("_Z3farf")), Not(HasSubstr(kGone))));
  EXPECT_TRUE(has_stock_bits("out"));
}

TEST_F(Exact, WarnsOfAPatternThatMatchesNothing) {
  const auto finished = ffmafix({"rewrite", "k.cubin", "-o", "out", "--exact", "sample, smaple"});
  EXPECT_EQ(finished.code, 0);
  EXPECT_THAT(finished.err, AllOf(HasSubstr("warning: k.cubin: the pattern 'smaple'"),
                                  Not(HasSubstr("'sample'"))));
}

TEST_F(Exact, SaysWhenAnEarlierRewriteHasLostWhatTheModeKeeps) {
  const Source source{"mixed", R"(
    extern "C" __global__ void sum(float* p) { p[0] = p[1] * p[2] + p[3]; }
    extern "C" __global__ void both(float* p) { p[0] = p[1] * p[2] + p[3], p[4] = p[5] / p[6]; }
    extern "C" __global__ void idle() {})"};
  compile("stock", source, {"sm_80"});
  compile("unfused", source, {"sm_80", {"-fmad=false"}});
  shell("for m in split safe throttled exact; do ffmafix rewrite stock -o $m --mode $m; done");
  shell("ffmafix rewrite throttled -o twice && ffmafix rewrite stock -o partly --exact sum");
  const std::array<const char*, 3> cases[] = {{"split", "--mode=exact", "in both, sum\n"},
                                              {"safe", "--mode=exact", "in both, sum\n"},
                                              {"throttled", "--mode=exact", "both, sum\n"},
                                              {"twice", "--mode=exact", "in both, sum\n"},
                                              {"safe", "--exact=sum", "in sum\n"},
                                              {"partly", "--mode=exact", "in both\n"},
                                              {"split", "--mode=safe", "in both\n"},
                                              {"split", "--mode=throttled", "in both\n"},
                                              {"split", "--mode=split", ""},
                                              {"split", "--rules=dp4a", ""},
                                              {"safe", "--mode=safe", ""},
                                              {"safe", "--exact=idle", ""},
                                              {"partly", "--exact=sum", ""},
                                              {"throttled", "--mode=safe", ""},
                                              {"exact", "--mode=exact", ""},
                                              {"unfused", "--mode=exact", ""}};
  for (const auto& [file, option, named] : cases) {
    SCOPED_TRACE(std::string(file) + ' ' + option);
    const auto finished = ffmafix({"rewrite", file, "-o", "out", option});
    EXPECT_EQ(finished.code, *named == '\0' ? 0 : 1) << finished.err;
    if (*named == '\0') continue;
    EXPECT_THAT(finished.err,
                AllOf(HasSubstr(kGone), HasSubstr(named), HasSubstr("start from the original")));
  }
}

}  // namespace
}  // namespace ffmafix::test
