// The files that the first release stored, in the hands of today's programs.

#include <gmock/gmock.h>

#include <set>

#include <nlohmann/json.hpp>

#include "tests/support/command.hpp"
#include "tests/support/files.hpp"

namespace ffmafix::test {
namespace {

using Json = nlohmann::json;
using testing::HasSubstr;
using testing::Not;

/// Each field with its type, as in ".cubins[].file string".
void add_fields(std::set<std::string>& fields, const std::string& path, const Json& json) {
  fields.insert(path + ' ' + (json.is_number_float() ? "float" : json.type_name()));
  if (!json.is_structured()) return;
  for (const auto& item : json.items()) {
    add_fields(fields, path + (json.is_array() ? "[]" : '.' + item.key()), item.value());
  }
}

/// Runs scripts in a copy of tests/released, with a cache of its own and a stand-in sm_80 card.
class Released : public testing::Test {
 protected:
  Released() {
    std::filesystem::copy(repository_path("tests/released"), folder_.path());
    sh("echo 80 >devices; mkdir -p loaded cache/ffmafix");
  }

  /// All that a script prints. It has to succeed.
  std::string sh(const std::string& script) const {
    process::Command command = process::shell("set -e; exec 2>&1\n" + script);
    command.directory = folder_.path();
    command.environment = {
        {"PATH", build_path("bin").string() + ':' + build_path("tests/stand-in").string() + ':' +
                     process::variable("PATH")},
        {"LD_LIBRARY_PATH", build_path("tests/stand-in")},
        {"DEFECTIVE", build_path("tests/defective_driver")},
        {"XDG_CACHE_HOME", folder_ / "cache"}};
    const process::Finished finished = test::run(command);
    EXPECT_EQ(finished.code, 0) << script << '\n' << finished.out;
    return finished.out;
  }

  Json json_in(const std::string& file) const { return Json::parse(read_text(folder_ / file)); }

  TemporaryFolder folder_;
};

TEST_F(Released, JsonKeepsEveryFieldAndItsType) {
  // Where ffmafix writes the file itself, it must also take the old one for its own.
  const std::pair<std::string, const char*> commands[] = {
      {"report.json",  // Without any compiler, its PTX is kept.
       "PATH=${PATH%%:*} CUDA_HOME= CUDA_PATH= FFMAFIX_NVCC= LD_LIBRARY_PATH= "
       "CUDA_VISIBLE_DEVICES= "
       "ffmafix rewrite stock.fatbin -o out --report report.json || test $? = 1"},
      {"audit.json", "ffmafix audit --json stock.fatbin >audit.json || test $? = 1"},
      {"buffers.json", "ffmafix emulate stock.cubin launch.json -o buffers.json"},
      {"probe.json", "LD_LIBRARY_PATH=$DEFECTIVE ffmafix probe --json >probe.json"},
      {"loads.json",
       "ffmafix run --report loads.json load_client dlsym cuModuleLoad stock.cubin blend.cu || :"}};
  for (const auto& [file, command] : commands) {
    std::set<std::string> before, now;
    add_fields(before, "", json_in(file));
    sh("touch -d 2001-01-01 " + file + " stamp\n" + command + "\ntest " + file + " -nt stamp");
    add_fields(now, "", json_in(file));
    EXPECT_THAT(now, testing::IsSupersetOf(before)) << file;
    EXPECT_EQ(json_in(file)["version"], 1) << file;
  }
}

TEST_F(Released, ALaunchFileGivesTheSameBuffers) {
  sh("ffmafix emulate exact.cubin launch.json -o today.json");
  EXPECT_EQ(json_in("today.json")["buffers"][0]["values"],
            json_in("buffers.json")["buffers"][0]["values"]);
}

TEST_F(Released, RewrittenCubinsVerifyLoadAndStayAsTheyAre) {
  for (const std::string mode : {"safe", "exact", "split", "throttled"}) {
    sh("mode=" + mode + R"(
       ffmafix verify stock.cubin $mode.cubin
       ffmafix rewrite $mode.cubin -o again --mode $mode; cmp $mode.cubin again
       ffmafix run --mode $mode load_client dlsym cuModuleLoad $mode.cubin
       cmp $mode.cubin loaded/*; rm loaded/*)");
  }
}

TEST_F(Released, TheMarkOfKeptFfmasIsUnderstood) {
  sh("ffmafix rewrite throttled.cubin -o out --report r.json; ffmafix verify throttled.cubin out");
  EXPECT_EQ(json_in("r.json")["cubins"][0]["kernels"][0]["sensitive"][0]["reason"], "kept-before");
  for (const std::string command :
       {"ffmafix rewrite throttled.cubin -o out --mode exact || test $? = 1",
        "ffmafix run --exact blend load_client dlsym cuModuleLoad throttled.cubin",
        // A cached translation must not silence it.
        "ffmafix run --exact blend load_client dlsym cuModuleLoad throttled.cubin"}) {
    EXPECT_THAT(sh(command), HasSubstr("stock's bits are gone"));
  }
}

TEST_F(Released, ACacheEntryIsNeverMisread) {
  EXPECT_THAT(sh("cp *.entry cache/ffmafix; ffmafix cache"), HasSubstr(": 1 cubin,"));
  // The entry holds the cubin in mode split: first under its own name, then under today's.
  sh(R"(ffmafix rewrite stock.cubin -o expected
        load() {
          ffmafix run load_client dlsym cuModuleLoad stock.cubin
          cmp expected loaded/*; rm loaded/*
        }
        load
        find cache -name '*.entry' -exec cp *.entry {} ';'
        load)");
  EXPECT_THAT(sh("ffmafix cache --clear"), HasSubstr("removed 2 cubins"));
}

TEST_F(Released, MeasuredCardsAreRecalledOnlyInTheirOwnCircumstances) {
  const std::string ask =
      "\nLD_LIBRARY_PATH=$DEFECTIVE ffmafix-nvcc --ffmafix-card=auto --ffmafix-nvcc=true "
      "--ffmafix-version";
  EXPECT_THAT(sh("cp cards.txt cache/ffmafix" + ask), HasSubstr("driver started"));
  const std::string recalled =
      sh("{ sed '$d' cache/ffmafix/cards.txt; tail -n 1 cards.txt; } >today\n"
         "mv today cache/ffmafix/cards.txt" +
         ask);
  EXPECT_THAT(recalled, Not(HasSubstr("driver started")));
  EXPECT_THAT(recalled, HasSubstr("--ffmafix-card=sm_70:ffma:safe"));
}

}  // namespace
}  // namespace ffmafix::test
