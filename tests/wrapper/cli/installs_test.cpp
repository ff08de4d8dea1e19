// audit, rewrite --in-place and restore on whole installations.

#include <fmt/core.h>

#include "tests/support/text.hpp"
#include "tests/wrapper/cli/program.hpp"

namespace ffmafix::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

/// `app` holds a program, the library with its kernel under two names, and files of other kinds.
class Install : public Program {
 protected:
  void SetUp() override {
    Program::SetUp();
    if (IsSkipped()) return;
    const auto fatbin = folder.write("k.fatbin", as_text(sample_fatbin(toolkit, {.cubins = {80}})));
    folder.write("k.c", host_source("k", {fatbin}));
    folder.write("main.c", "void print_k(void); int main(void) { print_k(); }");
    sh(R"(mkdir -p app/bin 'app/lib 64'; cd app
          cc -shared -fPIC ../k.c -Wl,-soname,libk.so.1 -o 'lib 64/libk.so.1.0'
          ln -s libk.so.1.0 'lib 64/libk.so.1'; ln -s 'lib 64' lib; ln -s .. bin/up
          cc ../main.c lib/libk.so.1 -Wl,-rpath,'$ORIGIN/../lib' -o bin/program
          echo text >README; : >empty; mkfifo pipe; printf '\177ELF\1\1' >lib/32-bit.so)");
    stock = state();
  }

  std::string sh(const std::string& script) const { return shell("set -e\n" + script); }

  /// Every name with its kind and mode, and every file's inode, time and checksum.
  std::string state() const {
    return sh(
        R"(find app -printf '%p %y %m %l\n' | sort; find app -type f -printf '%p %i %T@\n' | sort
                 find app -type f -exec sha256sum {} + | sort)");
  }

  std::size_t ffmas_that_run() const {
    return count_of(sh("app/bin/program >loaded; cuobjdump -sass loaded"), " FFMA");
  }

  std::string stock;
};

TEST_F(Install, AuditWalksFoldersAndFollowsAProgramsLibraries) {
  for (const char* path : {"app", "app/", "app/bin/program"}) {
    const auto finished = ffmafix({"audit", path});
    EXPECT_EQ(finished.code, 1) << path;
    EXPECT_EQ(finished.err, "") << path;
    EXPECT_THAT(finished.out, AllOf(HasSubstr("not clean: 64 FFMA"), HasSubstr("libk.so.1.0")));
  }
  EXPECT_EQ(ffmafix({"audit", "app/bin/program", "--no-libraries"}).code, 0);
  EXPECT_EQ(count_of(ffmafix({"audit", "--json", "app"}).out, "\"file\""), 1);
  sh("mv 'app/lib 64' elsewhere");
  EXPECT_THAT(ffmafix({"audit", "app/bin/program"}).err, HasSubstr("not audited: libk.so.1\n"));
  sh("status=0; LD_LIBRARY_PATH=elsewhere ffmafix audit app/bin/program || status=$?; [ $status = "
     "1 ]");
}

TEST_F(Install, IsRewrittenAndRestoredExactly) {
  sh("ln app/lib/libk.so.1.0 cached; cp cached before");
  EXPECT_EQ(ffmafix({"rewrite", "--in-place", "app", "--report", "r.json"}).code, 0);
  EXPECT_EQ(ffmas_that_run(), 0);
  EXPECT_EQ(ffmafix({"audit", "app", "app/bin/program"}).code, 0);
  EXPECT_THAT(read_text(folder / "r.json"), HasSubstr("app/lib 64/libk.so.1.0(fatbin 1)"));
  EXPECT_EQ(sh("cmp cached before; test -L app/lib/libk.so.1; ls app/lib"),
            "32-bit.so\nlibk.so.1\nlibk.so.1.0\n");
  EXPECT_EQ(ffmafix({"restore", "app"}).code, 0);
  EXPECT_EQ(state(), stock);
  EXPECT_THAT(ffmafix({"restore", "app"}).err, HasSubstr("nothing here was rewritten"));
  EXPECT_EQ(ffmafix({"restore", "typo"}).code, 2);
}

TEST_F(Install, ASecondRunStartsFromTheOriginal) {
  sh(R"(ffmafix rewrite app/lib/libk.so.1 -o expected --mode exact
        ffmafix rewrite --in-place app --mode split
        ffmafix rewrite --in-place app/lib/libk.so.1 --mode exact
        cmp expected app/lib/libk.so.1.0; test -L app/lib/libk.so.1
        ffmafix restore app/lib/libk.so.1)");
  EXPECT_EQ(state(), stock);
  sh("ffmafix rewrite --in-place app; ffmafix rewrite --in-place app --card cmp50hx");
  EXPECT_EQ(state(), stock) << "that card needs no change";
}

TEST_F(Install, AnUpgradeIsNeverUndone) {
  sh(R"(cp app/lib/libk.so.1.0 old; cp old new; echo 2 >>new
        ffmafix rewrite --in-place app; cp new app/lib/libk.so.1.0)");
  const auto finished = ffmafix({"restore", "app"});
  EXPECT_EQ(finished.code, 1);
  EXPECT_THAT(finished.err, HasSubstr("not restored, since it was replaced"));
  sh("cmp new app/lib/libk.so.1.0; ffmafix rewrite --in-place app");
  EXPECT_EQ(ffmas_that_run(), 0);
  sh(R"(ffmafix restore app; cmp new app/lib/libk.so.1.0
        cmp old app/lib/.libk.so.1.0.ffmafix-superseded
        ffmafix rewrite --in-place app; rm app/lib/libk.so.1.0)");
  EXPECT_EQ(ffmafix({"restore", "app"}).code, 1);
  sh("test ! -e app/lib/libk.so.1.0");
}

TEST_F(Install, ALostOrChangedOriginalIsAnError) {
  sh("ffmafix rewrite --in-place app; cp app/lib/libk.so.1.0 rewritten");
  for (const auto& [damage, cause] : {std::pair("echo >>", "has changed"), {"rm ", "is gone"}}) {
    sh(std::string(damage) + "app/lib/.libk.so.1.0.ffmafix-original");
    for (const auto& finished :
         {ffmafix({"restore", "app"}), ffmafix({"rewrite", "--in-place", "app"})}) {
      EXPECT_EQ(finished.code, 2);
      EXPECT_THAT(finished.err, HasSubstr(cause));
    }
    sh("cmp rewritten app/lib/libk.so.1.0");
  }
}

TEST_F(Install, ALinkOutOfTheFolderIsNamedAndNotWrittenThrough) {
  sh("cp k.cubin shared.cubin; ln -s ../shared.cubin app/link; head -c 999 k.cubin >app/cut");
  EXPECT_EQ(ffmafix({"rewrite", "--in-place", "app"}).code, 2);
  EXPECT_EQ(ffmas_that_run(), 0) << "a damaged file does not stop the others";
  sh("rm app/cut");
  const auto finished = ffmafix({"rewrite", "--in-place", "app"});
  EXPECT_EQ(finished.code, 1);
  EXPECT_THAT(finished.err, HasSubstr("app/link: this link leads out of the folder"));
  sh("cmp k.cubin shared.cubin");
  EXPECT_EQ(ffmafix({"audit", "app"}).code, 1);
  EXPECT_EQ(ffmafix({"rewrite", "--in-place", "app", "app/link"}).code, 0);
  EXPECT_EQ(ffmafix({"audit", "app"}).code, 0);
}

TEST_F(Install, AWriteThatFailsLeavesAllAsItWas) {
  EXPECT_THAT(sh("ulimit -f 8; ffmafix rewrite --in-place app 2>&1 || echo status $?"),
              AllOf(HasSubstr("cannot write it"), HasSubstr("status 2")));
  EXPECT_EQ(state(), stock);
}

TEST_F(Install, AKillBeforeAnyChangeToTheFolderLosesNothing) {
  // Kills the process at its Nth call of these, which are all that change what is on disk.
  folder.write("kill.c", R"(
    #define _GNU_SOURCE
    #include <dlfcn.h>
    #include <stdlib.h>
    int raise(int);
    static int calls;
    #define HOOK(name) long name(void* a, void* b, void* c) { \
      if (++calls == atoi(getenv("N"))) raise(9); \
      return ((long (*)(void*, void*, void*))dlsym(RTLD_NEXT, #name))(a, b, c); }
    HOOK(rename) HOOK(link) HOOK(unlink) HOOK(fsync))");
  sh(R"(cc -shared -fPIC kill.c -o kill.so -ldl; cp app/lib/libk.so.1 stock.so
        for mode in split exact; do ffmafix rewrite stock.so -o $mode.so --mode $mode; done)");
  const std::pair<const char*, const char*> steps[] = {
      {":", "rewrite --in-place --mode split"},
      {"ffmafix rewrite --in-place app --mode split", "rewrite --in-place --mode exact"},
      {"ffmafix rewrite --in-place app --mode split", "restore"}};
  for (const auto& [before, command] : steps) {
    int kills = 0;
    while (sh(fmt::format(R"({}
        ASAN_OPTIONS=verify_asan_link_order=0 N={} LD_PRELOAD=$PWD/kill.so ffmafix {} app || echo $?
        file=app/lib/libk.so.1; cmp -s $file stock.so || cmp -s $file split.so || cmp $file exact.so
        ffmafix restore app)",
                          before, kills + 1, command)) == "137\n") {
      ASSERT_EQ(state(), stock) << command << ", killed at call " << kills + 1;
      ++kills;
    }
    EXPECT_GE(kills, 5) << command;
    EXPECT_EQ(state(), stock);
  }
}

}  // namespace
}  // namespace ffmafix::test
