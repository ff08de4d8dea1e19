#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "tests/wrapper/cli/program.hpp"

namespace ffmafix::test {
namespace {

using testing::AllOf;
using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

/// Each of `kJsonCommands` writes JSON to the file whose name follows it.
constexpr const char* kJsonCommands[] = {
    "ffmafix rewrite k.cubin -o out --report ", "ffmafix emulate idle.cubin launch.json -o ",
    "ffmafix-nvcc -arch=sm_80 -cubin idle.ptx -o out --ffmafix-report="};

class Outputs : public Program {
 protected:
  void prepare_json_commands() const {
    folder.write("idle.ptx", ".version 7.0\n.target sm_80\n.address_size 64\n.entry idle { ret; }");
    folder.write("launch.json", R"({"version": 1, "kernel": "idle", "grid": 1, "block": 1})");
    shell("nvcc -arch=sm_80 -cubin idle.ptx");
  }

  std::string attribute(const char* file, const char* name) const {
    std::string value(256, '\0');
    const ssize_t size = ::getxattr((folder / file).c_str(), name, value.data(), value.size());
    return size < 0 ? "none" : value.substr(0, size);
  }

  bool set_attribute(const char* file, const char* name, std::string_view value) const {
    return ::setxattr((folder / file).c_str(), name, value.data(), value.size(), 0) == 0;
  }
};

TEST_F(Outputs, InPlaceKeepsOwnerGroupModeCapabilitiesAndAttributes) {
  // cap_net_raw=ep, in revision 2 of the format.
  const std::string capability = std::string("\1\0\0\2\0\x20", 6) + std::string(14, '\0');
  if (::chown((folder / "k.cubin").c_str(), 1234, 5678) != 0 ||
      !set_attribute("k.cubin", "security.capability", capability) ||
      !set_attribute("k.cubin", "user.origin", "a\nb")) {
    GTEST_SKIP() << "this needs root, and a file system with extended attributes";
  }
  shell("chmod 6754 k.cubin && ffmafix rewrite k.cubin -o copy && ln -s k.cubin link");
  EXPECT_EQ(shell("stat -c '%u %a' copy"), "0 754\n");
  EXPECT_EQ(attribute("copy", "security.capability"), "none");

  shell("ffmafix rewrite k.cubin -o link && test -L link && cmp k.cubin copy");
  EXPECT_EQ(shell("stat -c '%u %g %a' k.cubin"), "1234 5678 6754\n");
  EXPECT_EQ(attribute("k.cubin", "security.capability"), capability);
  EXPECT_EQ(attribute("k.cubin", "user.origin"), "a\nb");

  // Other contents take the file's place, and none of its privileges.
  shell("chmod 6755 copy && ffmafix rewrite copy -o k.cubin");
  EXPECT_EQ(shell("stat -c '%u %g %a' k.cubin"), "1234 5678 755\n");
  EXPECT_EQ(attribute("k.cubin", "security.capability"), "none");

  EXPECT_THAT(shell("chmod 777 . && cp \"$(command -v ffmafix)\" . && setpriv --reuid 99 "
                    "--regid 99 --clear-groups ./ffmafix rewrite copy -o copy 2>&1"),
              HasSubstr("warning: copy: this user cannot keep its owner, group, mode"));
  EXPECT_EQ(shell("stat -c '%u %a' copy"), "99 755\n");
}

TEST_F(Outputs, ALinkIsFollowedAsFarAsTheKernelWould) {
  shell("ln -s new dangling && ffmafix rewrite k.cubin -o dangling && test -s new");
  shell("ln -s loop loop");
  EXPECT_EQ(ffmafix({"rewrite", "k.cubin", "-o", "loop"}).code, 2);
  EXPECT_TRUE(std::filesystem::is_symlink(folder / "loop"));
}

TEST_F(Outputs, JsonForStandardOutputIsAppendedToALog) {
  prepare_json_commands();
  for (const std::string command : kJsonCommands) {
    for (const char* name : {"-", "/dev/stdout", "/dev/fd/3"}) {
      shell("echo old >log; { " + command + name + " 3>&1; echo new; } >>log");
      EXPECT_THAT(read_text(folder / "log"),
                  AllOf(StartsWith("old\n{"), HasSubstr("\"version\": 1"), EndsWith("\nnew\n")))
          << command << name;
    }
    shell("{ echo old; " + command + "-; echo new; } >log; test ! -e ./-");
    EXPECT_THAT(read_text(folder / "log"), AllOf(StartsWith("old\n{"), EndsWith("}\nnew\n")));
  }
}

TEST_F(Outputs, JsonReplacesOnlyJsonOfOurs) {
  prepare_json_commands();
  shell("echo 'print(1)' >train.py; cp launch.json other.json; ln -s train.py link; : >ours.json");
  for (const std::string command : kJsonCommands) {
    for (const char* name : {"train.py", "other.json", "link"}) {
      EXPECT_THAT(shell("! " + command + name + " 2>&1"), HasSubstr("would overwrite")) << command;
    }
    shell(command + "ours.json && grep -q version ours.json");
  }
  EXPECT_EQ(ffmafix({"run", "--report", "train.py", "--", "python3", "train.py"}).code, 2);
  EXPECT_EQ(shell("cat train.py; cmp launch.json other.json"), "print(1)\n");
  shell("ffmafix run --report ours.json true && ffmafix run --report ours.json true");
}

TEST_F(Outputs, AFailedRewriteKeepsTheOldFilesAndLeavesNoOther) {
  shell("ffmafix rewrite k.cubin -o out --mode exact --report r.json && mkdir folder");
  const std::string state = "ls -A . folder; cksum k.cubin out r.json", before = shell(state);
  for (const auto& [command, cause] :
       {std::pair("ffmafix rewrite k.cubin --report r.json -o no/out", "No such file"),
        {"ffmafix rewrite k.cubin --report r.json -o folder", "Is a directory"},
        {"ffmafix rewrite k.cubin --report r.json -o /dev/full", "No space"},
        {"ffmafix rewrite k.cubin --report r.json -o - >&-", "Bad file descriptor"},
        {"ffmafix rewrite k.cubin --report folder -o out", "Is a directory"},
        {"ffmafix rewrite k.cubin --report - -o /dev/stdout", "would overwrite"},
        {"ulimit -f 2; ffmafix rewrite k.cubin --report r.json -o k.cubin", "File too large"}}) {
    EXPECT_THAT(shell("(" + std::string(command) + ") 2>&1; echo $?"),
                AllOf(HasSubstr(cause), EndsWith("\n2\n")));
    EXPECT_EQ(shell(state), before) << command;
  }
}

TEST_F(Outputs, ClosedStreamsAndSizeLimitsAreNeitherSilentNorFalseFailures) {
  prepare_json_commands();
  shell("ffmafix rewrite k.cubin -o - >piped && test ! -e ./-");
  for (const std::string streams : {"2>&-", ">&- 2>&-", "2>/dev/full"}) {
    shell("rm -f out; ffmafix rewrite k.cubin -o out " + streams + " && cmp out piped");
    shell("ffmafix-nvcc -arch=sm_80 -cubin idle.ptx -o out " + streams + " && cmp out idle.cubin");
  }
  for (const std::string command : {"ffmafix audit k.cubin >&-", "ffmafix-nvcc --ffmafix-help >&-",
                                    "ulimit -f 1; ffmafix disasm k.cubin >text",
                                    "ulimit -f 1; ffmafix-nvcc -arch=sm_80 -c -x cu /dev/null"}) {
    EXPECT_THAT(shell("! (" + command + ") 2>&1"), StartsWith("ffmafix")) << command;
  }
  // The program gets the signal and the closed stream as it would without us.
  EXPECT_EQ(shell("(ulimit -f 0; ffmafix run -- sh -c 'echo >text'); kill -l $?"), "XFSZ\n");
  shell("ffmafix run -- test ! -e /dev/stderr 2>&-");
}

}  // namespace
}  // namespace ffmafix::test
