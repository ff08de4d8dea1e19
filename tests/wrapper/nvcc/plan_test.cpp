#include "wrapper/nvcc/plan.hpp"

#include <algorithm>
#include <atomic>
#include <latch>

#include <gtest/gtest.h>

#include "rewriter/support/text.hpp"
#include "tests/support/must.hpp"
#include "wrapper/nvcc/amend.hpp"
#include "wrapper/nvcc/long_link.hpp"
#include "wrapper/nvcc/schedule.hpp"
#include "wrapper/nvcc/targets.hpp"

namespace ffmafix::nvcc {
namespace {

// Recorded from nvcc 13.0, with shorter paths and without the options that do not matter here.
constexpr std::string_view kCompileAndLink = R"plan(#$ _SPACE_= 
#$ LIBRARIES=  "-L/cuda/lib/stubs" "-L/cuda/lib"
#$ gcc -E -x c++ -include "cuda_runtime.h" -m64 "a.cu" -o "T_a.compute_80.cpp1.ii" 
#$ gcc -E -x c++ -include "cuda_runtime.h" -m64 "a.cu" -o "T_a.compute_90.cpp1.ii" 
#$ gcc -E -x c++ -include "cuda_runtime.h" -m64 "a.cu" -o "T_a.cpp4.ii" 
#$ -- Filter Dependencies -- > my app.d
#$ cudafe++ --gen_module_id_file --module_id_file_name "T_a.module_id" "T_a.cpp4.ii" 
#$ "$CICC_PATH/cicc" -arch compute_80 --module_id_file_name "T_a.module_id" "T_a.compute_80.cpp1.ii" -o "T_a.compute_80.ptx"
#$ ptxas -arch=sm_80 -m64  "T_a.compute_80.ptx"  -o "T_a.compute_80.cubin" 
#$ "$CICC_PATH/cicc" -arch compute_90 --module_id_file_name "T_a.module_id" "T_a.compute_90.cpp1.ii" -o "T_a.compute_90.ptx"
#$ ptxas -arch=compute_90 -m64 -v  "T_a.compute_90.ptx" 
#$ fatbinary -64 --cmdline="-v  " "--image3=kind=elf,sm=80,file=T_a.compute_80.cubin" "--image3=kind=ptx,sm=90,file=T_a.compute_90.ptx" --embedded-fatbin="T_a.fatbin.c" 
#$ rm T_a.fatbin
#$ "/usr/bin"/g++ -c -x c++ -m64 "T_a.cudafe1.cpp" -o "T_a.o" 
#$ nvlink -m64 --arch=sm_80 --register-link-binaries="T_dlink.reg.c" "T_a.o"  -lcudadevrt  -o "T_dlink.cubin" --host-ccbin "gcc"
#$ fatbinary -64 -link "--image3=kind=elf,sm=80,file=T_dlink.cubin" --embedded-fatbin="T_dlink.fatbin.c" 
#$ gcc -c -x c++ -DFATBINFILE="\"T_dlink.fatbin.c\"" -m64 "/cuda/bin/crt/link.stub" -o "T_dlink.o" 
#$ g++ -m64 -Wl,--start-group "T_dlink.o" "T_a.o"   "-L/cuda/lib/stubs" "-L/cuda/lib"  -lcudadevrt  -Wl,--end-group -o "my app" 
)plan";

const std::vector<std::string> kItsOptions = {"-gencode=arch=compute_80,code=sm_80",
                                              "-gencode=arch=compute_90,code=compute_90"};

Result<Amended> amended(std::string_view plan, const std::vector<std::string>& options) {
  const Arguments arguments = test::must(read_arguments(options, "/s"));
  const Policy policy = test::must(resolve_policy(arguments.settings));
  return amend(parse_plan(plan).steps, {arguments, policy, "/s", "/bin/we"});
}

/// The amended steps that have one of the roles, a line each.
std::string lines_of(const Result<Amended>& plan, std::vector<Role> roles) {
  std::string text;
  for (const Step& step : test::must(plan).steps) {
    if (std::ranges::count(roles, step.role) != 0) text += step.text + '\n';
  }
  return text;
}

TEST(ParsePlan, TellsStepsByProgramAndOptionAndKeepsTheirText) {
  const Plan plan = parse_plan(kCompileAndLink);
  std::vector<Role> roles;
  std::string text;
  for (const Step& step : plan.steps) {
    roles.push_back(step.role);
    text += printed(step);
  }
  using enum Role;
  EXPECT_EQ(roles, (std::vector{assignment, assignment, preprocess, preprocess, preprocess,
                                dependencies, cudafe, cicc, ptxas, cicc, ptxas, fatbinary, removal,
                                host_compile, nvlink, fatbinary, host_compile, host_link}));
  EXPECT_EQ(text, kCompileAndLink);
  EXPECT_EQ(plan.steps[5].words.at(0).value, "my app.d");
}

TEST(ParsePlan, TellsMessagesFromANewlineInsideAnArgument) {
  const Plan plan = parse_plan(
      "#$ PATH=/it's/bin\nnvcc warning : one\n#$ gcc -c -x c -D \"A=1\n2\" -o \"a.o\"\n"
      "#$ rm it's gone\nnvcc warning : two\n");
  ASSERT_EQ(plan.steps.size(), 3U);
  EXPECT_TRUE(plan.steps[1].has("A=1\n2"));
  EXPECT_EQ(plan.steps[1].output()->value, "a.o");
  EXPECT_EQ(plan.messages, "nvcc warning : one\nnvcc warning : two\n");
}

TEST(Amend, RewritesEachCubinAndMakesOneForAPtxOnlyTarget) {
  std::vector<std::string> options = kItsOptions;
  options.emplace_back("--ffmafix-mode=split");
  EXPECT_EQ(
      lines_of(amended(kCompileAndLink, options),
               {Role::ptxas, Role::nvlink, Role::rewrite, Role::fatbinary}),
      R"(ptxas -arch=sm_80 -m64 "T_a.compute_80.ptx" -o "/s/tmpxft_ffmafix-8_T_a.compute_80.orig.cubin"
/bin/we --ffmafix-step=rewrite --ffmafix-mode=split "/s/tmpxft_ffmafix-8_T_a.compute_80.orig.cubin" "T_a.compute_80.cubin"
ptxas -arch=sm_90 -m64 -v "T_a.compute_90.ptx" -o "/s/tmpxft_ffmafix-11_T_a.sm_90.orig.cubin"
/bin/we --ffmafix-step=rewrite --ffmafix-mode=split "/s/tmpxft_ffmafix-11_T_a.sm_90.orig.cubin" "/s/tmpxft_ffmafix-1_T_a.sm_90.cubin"
fatbinary -64 --cmdline="-v  " "--image3=kind=elf,sm=80,file=T_a.compute_80.cubin" "--image3=kind=elf,sm=90,file=/s/tmpxft_ffmafix-1_T_a.sm_90.cubin" --embedded-fatbin="T_a.fatbin.c"
nvlink -m64 --arch=sm_80 --register-link-binaries="T_dlink.reg.c" "T_a.o" -lcudadevrt -o "/s/tmpxft_ffmafix-16_T_dlink.orig.cubin" --host-ccbin "gcc"
/bin/we --ffmafix-step=rewrite --ffmafix-mode=split "/s/tmpxft_ffmafix-16_T_dlink.orig.cubin" "T_dlink.cubin"
nvlink -m64 --arch=sm_90 "T_a.o" -lcudadevrt --host-ccbin "gcc" -o "/s/tmpxft_ffmafix-18_T_dlink.sm_90.orig.cubin"
/bin/we --ffmafix-step=rewrite --ffmafix-mode=split "/s/tmpxft_ffmafix-18_T_dlink.sm_90.orig.cubin" "/s/tmpxft_ffmafix-2_T_dlink.sm_90.cubin"
fatbinary -64 -link "--image3=kind=elf,sm=80,file=T_dlink.cubin" "--image3=kind=elf,sm=90,file=/s/tmpxft_ffmafix-2_T_dlink.sm_90.cubin" --embedded-fatbin="T_dlink.fatbin.c"
)");
}

TEST(Amend, BuildsOneMarkedPtxForAllItsCubins) {
  const std::string cicc = "cicc -arch compute_80 a.ii -o a.ptx";
  const std::string assemblies =
      "\n#$ ptxas -arch=sm_80 a.ptx -o a.cubin\n#$ ptxas -arch=sm_86 a.ptx -o b.cubin";
  const Result<Amended> plan = amended("#$ " + cicc + assemblies, {"-keep"});
  EXPECT_EQ(
      lines_of(plan, {Role::mark, Role::assemble_marked, Role::rewrite}),
      R"(/bin/we --ffmafix-step=mark 'cicc -arch "compute_80" a.ii -o a.ptx' a.ptx "/s/tmpxft_ffmafix-2_marked.a.ptx"
/bin/we --ffmafix-step=assemble 'ptxas -arch=sm_80 a.ptx -o "a.orig.cubin"' "/s/tmpxft_ffmafix-2_marked.a.ptx" "/s/tmpxft_ffmafix-3_marked.a.cubin"
/bin/we --ffmafix-step=rewrite "/s/tmpxft_ffmafix-3_marked.a.cubin" "a.orig.cubin" a.cubin
/bin/we --ffmafix-step=assemble 'ptxas -arch=sm_86 a.ptx -o "b.orig.cubin"' "/s/tmpxft_ffmafix-2_marked.a.ptx" "/s/tmpxft_ffmafix-6_marked.b.cubin"
/bin/we --ffmafix-step=rewrite "/s/tmpxft_ffmafix-6_marked.b.cubin" "b.orig.cubin" b.cubin
)");
  EXPECT_EQ(lines_of(amended("#$ " + cicc + " -g" + assemblies, {}), {Role::mark}), "");
}

TEST(Amend, LeavesTheHostLinkAsCMakeExpectsToFindIt) {
  EXPECT_TRUE(kCompileAndLink.ends_with(
      "#$ " + lines_of(amended(kCompileAndLink, kItsOptions), {Role::host_link})));
}

TEST(Amend, KeepsPtxOnRequestAndSaysSo) {
  const Result<Amended> plan = amended(kCompileAndLink, {"-arch=sm_80", "--ffmafix-keep-ptx"});
  EXPECT_TRUE(contains(lines_of(plan, {Role::fatbinary}), "kind=ptx,sm=90"));
  ASSERT_EQ(plan->kept_ptx.size(), 1U);
  EXPECT_EQ(plan->kept_ptx[0].architecture, "compute_90");
}

TEST(Amend, PutsAKeptOriginalBesideItsRewriteAndQuotesSettings) {
  EXPECT_EQ(
      lines_of(amended("#$ ptxas \"k/a.ptx\" -o \"k/a b.sm_80.cubin\"",
                       {"-keep", "--ffmafix-exact=it's*"}),
               {Role::rewrite}),
      R"(/bin/we --ffmafix-step=rewrite '--ffmafix-exact=it'\''s*' "k/a b.sm_80.orig.cubin" "k/a b.sm_80.cubin")"
      "\n");
}

TEST(Amend, DropsLtoIrOnlyOnceItIsLinked) {
  const std::string image = R"("--image3=kind=nvvm,sm=80,file=a.ltoir")";
  const std::string link = "#$ nvlink --arch=sm_80 -o \"l.cubin\"\n#$ fatbinary -link " + image;
  EXPECT_TRUE(contains(lines_of(amended("#$ fatbinary --device-c " + image, {}), {Role::fatbinary}),
                       image));
  const std::string cubin = R"( "--image3=kind=elf,sm=80,file=l.cubin")";
  EXPECT_EQ(lines_of(amended(link + cubin, {}), {Role::fatbinary}),
            "fatbinary -link" + cubin + '\n');
  EXPECT_TRUE(contains(amended(link, {}).error().cause, "no cubin can stand in"));
  EXPECT_EQ(amended("#$ fatbinary --create=\"a.fatbin\" " + image, {})->uncompiled.size(), 1U);
}

TEST(Amend, RefusesDeviceCodeThatItCannotFollow) {
  for (const char* plan : {R"(#$ fatbinary "--image3=kind=newir,sm=80,file=a.bc")",
                           R"(#$ fatbinary --image3 kind=elf,sm=80,file=a.cubin)",
                           R"(#$ fatbinary -optf images.txt)", R"(#$ newas "a.ptx" -o "a.bin")",
                           R"(#$ newas "a.bc" -o "a.cubin")", R"(#$ newstrip -o "b.o" "a.o")"}) {
    const Result<Amended> result = amended(plan, {});
    ASSERT_FALSE(result) << plan;
    EXPECT_TRUE(contains(result.error().cause, "cannot follow")) << plan;
  }
  EXPECT_TRUE(amended(R"(#$ newtool "a.ii" -o "a.txt")", {}));
}

TEST(MissingCubins, StandInForThePtxThatIsDropped) {
  using Missing = std::vector<MissingCubin>;
  const auto policy = [](const char* name, const char* value) {
    return test::must(resolve_policy({{name, {value}}}));
  };
  EXPECT_EQ(missing_cubins({}, {{"90", "90a"}, {"90a"}}), Missing{});
  EXPECT_EQ(missing_cubins({}, {{"75"}, {"75"}, true}), (Missing{{"75", "80"}, {"75", "90"}}));
  EXPECT_EQ(missing_cubins({}, {{"61"}, {"61", "70", "80"}}),
            (Missing{{"61", "75"}, {"61", "90"}}));
  EXPECT_EQ(missing_cubins(policy("allow-arch", "all"), {{"61", "120"}}), (Missing{{"61", "61"}}));
  EXPECT_EQ(missing_cubins(policy("card", "cmp170hx"), {{"70", "75", "90"}, {"70", "75"}}),
            (Missing{{"75", "80"}}));
  EXPECT_EQ(missing_cubins(policy("card", "cmp90hx"), {{"80"}, {"80"}}), Missing{});
}

TEST(SeparateObjects, GivesSourcesOfOneNameAnObjectEach) {
  Plan plan = parse_plan(
      "#$ gcc -c -x c \"x/u.c\" -o \"k/u.o\"\n#$ gcc -c -x c \"y/u.c\" -o \"k/u.o\"\n"
      "#$ nvlink \"k/u.o\" \"k/u.o\"\n");
  separate_objects(plan.steps);
  EXPECT_EQ(plan.steps[1].text, R"(gcc -c -x c "y/u.c" -o "k/u.o.1.o")");
  EXPECT_EQ(plan.steps[2].text, R"(nvlink "k/u.o" "k/u.o.1.o")");
}

TEST(SeparateObjects, GivesEachItsOwnPrunedCopy) {
  const std::string compile = "#$ gcc -c -x c u.c -o u.o\n", prune = "#$ nvprune -o p.o u.o\n";
  Plan plan = parse_plan(compile + compile + prune + prune + "#$ g++ -Wl,--start-group p.o p.o");
  separate_objects(plan.steps);
  EXPECT_EQ(plan.steps[3].text, R"(nvprune -o "p.o.1.o" "u.o.1.o")");
  EXPECT_EQ(plan.steps[4].text, R"(g++ -Wl,--start-group p.o "p.o.1.o")");
}

/// Whether the first step that holds `later` waits, through any chain, for that with `earlier`.
bool waits(const std::vector<Step>& steps, std::string_view later, std::string_view earlier) {
  const auto index_of = [&](std::string_view part) -> std::size_t {
    const auto step = std::ranges::find_if(steps, [&](auto& s) { return contains(s.text, part); });
    EXPECT_NE(step, steps.end()) << part;
    return step - steps.begin();
  };
  const Prerequisites prerequisites = prerequisites_of(steps);
  std::vector<bool> needed(steps.size() + 1);
  needed[index_of(later)] = true;
  for (std::size_t index = steps.size(); index-- > 0;) {
    for (const std::size_t before : prerequisites[index])
      needed[before] = needed[before] || needed[index];
  }
  return needed[index_of(earlier)];
}

TEST(Schedule, ArchitecturesProceedSideBySide) {
  const std::vector<Step> steps = test::must(amended(kCompileAndLink, kItsOptions)).steps;
  EXPECT_FALSE(waits(steps, "ptxas -arch=sm_90", "-arch compute_80"));
  EXPECT_FALSE(waits(steps, "--arch=sm_90", "--arch=sm_80"));
  EXPECT_TRUE(waits(steps, "-arch compute_90", "cudafe++"));
  EXPECT_TRUE(waits(steps, "step=rewrite", "ptxas -arch=sm_80"));
  EXPECT_TRUE(waits(steps, "step=rewrite", "step=mark"));
  EXPECT_TRUE(waits(steps, "step=mark", "-arch compute_80"));
  EXPECT_TRUE(waits(steps, "fatbinary", "ptxas -arch=sm_90"));
  EXPECT_TRUE(waits(steps, "--arch=sm_90", "T_a.cudafe1.cpp"));
  EXPECT_TRUE(waits(steps, "link.stub", "--arch=sm_80"));
  EXPECT_TRUE(waits(steps, "--start-group", "link.stub"));
}

TEST(Schedule, TileirasWaitsForTheTileIrThatCiccWritesBesideItsOutput) {
  const Plan plan =
      parse_plan("#$ cicc --tile_bc_file_name a.tilebc -o a.ptx\n#$ tileiras a.tilebc -o a.cubin");
  EXPECT_TRUE(waits(plan.steps, "tileiras", "cicc"));
}

TEST(Schedule, SourcesProceedSideBySideUnlessTheyShareAFile) {
  const std::string first =
      "#$ gcc -E -x c a.c -o a.i\n#$ rm a.fatbin\n#$ gcc -c -x c a.i -o a.o\n";
  EXPECT_FALSE(waits(parse_plan(first + "#$ gcc -c -x c b.c -o b.o").steps, "b.c", "a.c"));
  EXPECT_TRUE(waits(parse_plan(first + "#$ gcc -E -x c y/a.c -o a.i").steps, "y/a.c", "a.o"));
  EXPECT_TRUE(waits(parse_plan(first + "#$ rm a.i").steps, "rm a.i", "a.o"));
}

TEST(Schedule, RunsReadyStepsAtOnceAndNoneAfterAFailure) {
  std::latch both_running(2);
  std::atomic<unsigned> calls = 0;
  run_in_order({{}, {}, {0, 1}}, 2, [&](std::size_t step) {
    ++calls;
    if (step < 2) both_running.arrive_and_wait();
    return step != 1;
  });
  EXPECT_EQ(calls, 2U);
}

}  // namespace
}  // namespace ffmafix::nvcc
