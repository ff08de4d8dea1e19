#include <gmock/gmock.h>

#include "rewriter/container/limits.hpp"
#include "rewriter/container/scan.hpp"
#include "rewriter/support/file.hpp"
#include "tests/rewriter/container/samples.hpp"
#include "tests/support/command.hpp"
#include "tests/support/containers/containers.hpp"
#include "tests/support/files.hpp"
#include "tests/support/skip.hpp"

namespace ffmafix::container {
namespace {

using test::must;
using testing::HasSubstr;

/// a.o has two fatbins and b.o one. A program made of them and main.c prints all three.
class HostFiles : public testing::Test {
 protected:
  void SetUp() override {
    const auto fatbin = [&](unsigned i) {
      return folder.write(std::to_string(i), as_text(fatbin_of(small[i])));
    };
    folder.write("a.c", test::host_source("a", {fatbin(0), fatbin(1)}));
    folder.write("b.c", test::host_source("b", {fatbin(2)}));
    folder.write("main.c",
                 "void print_a(void), print_b(void); int main() { print_a(), print_b(); }");
    shell("cc -fPIC -g -c a.c b.c");
  }

  /// The command must succeed, and without a warning.
  std::string shell(const std::string& text) const {
    process::Command command = process::shell(text);
    command.directory = folder.path();
    const process::Finished finished = test::run(command);
    EXPECT_EQ(std::to_string(finished.code) + finished.err, "0") << text;
    return finished.out;
  }

  Bytes file(const std::string& name) const { return must(read_file(folder / name)); }

  void replace_images(const std::string& name, const std::vector<Bytes>& contents) const {
    must(write_file(folder / name, with_images(file(name), contents)));
    shell("readelf -aW " + name);
  }

  bool prints(const std::vector<Bytes>& contents) const {
    return contents_of_images(as_bytes(shell("./program"))) == contents;
  }

  test::TemporaryFolder folder;
  std::vector<Bytes> small = {noise(800, 1), noise(808, 2), noise(816, 3)};
  std::vector<Bytes> large = {noise(90000, 4), noise(8, 5), noise(5000, 6)};
};

struct LinkRecipe {
  std::string name, tool, command;
};

std::ostream& operator<<(std::ostream& stream, const LinkRecipe& recipe) {
  return stream << recipe.name;
}

class LinkedFiles : public HostFiles, public testing::WithParamInterface<LinkRecipe> {};

TEST_P(LinkedFiles, GrowTwiceAndSurviveStrip) {
  if (!test::find_program(GetParam().tool)) GTEST_SKIP() << "install " << GetParam().tool;
  shell(GetParam().command);
  const bool shared = std::filesystem::exists(folder / "libk.so");
  const std::string name = shared ? "libk.so" : "program";
  if (shared) shell("cc main.c -L. -lk -Wl,-rpath,'$ORIGIN' -o program");
  for (int round = 0; round < 2; ++round) {
    replace_images(name, large);
    EXPECT_TRUE(prints(large));
    shell("strip " + name);
    EXPECT_TRUE(prints(large));
    EXPECT_TRUE(contents_of_images(file(name)) == large);
    large[1] = noise(20000, 7);
  }
}

INSTANTIATE_TEST_SUITE_P(
    Linkers, LinkedFiles,
    testing::Values(
        LinkRecipe{"pie", "ld", "cc -pie -fPIE main.c a.o b.o -o program"},
        LinkRecipe{"fixed", "ld", "cc -no-pie main.c a.o b.o -o program"},
        LinkRecipe{"static", "ld", "cc -static main.c a.o b.o -o program"},
        LinkRecipe{"shared", "ld", "cc -shared a.o b.o -o libk.so"},
        LinkRecipe{"noteless", "ld", "cc -shared -Wl,--build-id=none a.o b.o -o libk.so"},
        LinkRecipe{"packed", "ld",
                   "cc -shared -Wl,-z,pack-relative-relocs a.o b.o -o libk.so 2>/dev/null"},
        LinkRecipe{"gold", "ld.gold", "cc -fuse-ld=gold main.c a.o b.o -o program"},
        LinkRecipe{"lld", "ld.lld", "cc -fuse-ld=lld -shared a.o b.o -o libk.so"}),
    testing::PrintToStringParamName());

TEST_F(HostFiles, KeepTheirSizeAndLayoutIfTheCodeFits) {
  shell("cc main.c a.o b.o -o program");
  const std::string layout = shell("readelf -lSW program");
  replace_images("program", {noise(400, 8)});
  EXPECT_EQ(shell("readelf -lSW program"), layout);
  small[0] = noise(400, 8);
  small[0].resize(800);
  EXPECT_TRUE(prints(small));
}

TEST_F(HostFiles, ObjectsStayLinkable) {
  shell("ld -r a.o b.o -o both.o");
  replace_images("both.o", large);
  shell("strip --strip-unneeded both.o && cc main.c both.o -o program");
  EXPECT_TRUE(prints(large));
}

TEST_F(HostFiles, ArchivesKeepTheirIndexAndNameTheirMembers) {
  shell(
      "cp b.o 'a long name, with spaces.o' && printf odd > notes && "
      "ar rcs libk.a a.o notes 'a long name, with spaces.o'");
  const Bytes archive = file("libk.a");
  EXPECT_EQ(must(find_images(archive)).at(2).location, "a long name, with spaces.o(fatbin 1)");
  must(write_file(folder / "libk.a", with_images(archive, large)));
  shell("cc main.c libk.a -o program");
  EXPECT_TRUE(prints(large));
  EXPECT_EQ(shell("ar p libk.a notes"), "odd");
}

TEST_F(HostFiles, ThinAndDeeplyNestedArchivesAreRefused) {
  shell(
      "ar rcT thin.a a.o && cp a.o 0 && for i in 1 2 3 4 5; do ar rcS $i.a $((i - 1)) && "
      "mv $i.a $i; done");
  EXPECT_THAT(find_images(file("thin.a")).error().cause, HasSubstr("thin archive"));
  EXPECT_EQ(contents_of_images(file("4")).size(), 2);
  EXPECT_THAT(find_images(file("5")).error().cause, HasSubstr("archives inside each other"));
}

TEST_F(HostFiles, AreRefusedWhenCut) {
  shell("cc main.c a.o b.o -o program && ar rcs libk.a a.o b.o");
  for (const char* name : {"a.o", "program", "libk.a"}) {
    const Bytes whole = file(name);
    for (std::size_t size = 9; size < whole.size(); size += 101) {
      EXPECT_FALSE(find_images(ByteView(whole).first(size))) << name << " at " << size;
    }
  }
}

TEST_F(HostFiles, WithoutSectionHeadersStillShowTheirFatbins) {
  shell("cc main.c a.o b.o -o program");
  Bytes program = file("program");
  store<std::uint64_t>(program, 0x28, 0);  // e_shoff
  EXPECT_TRUE(contents_of_images(program) == small);
  EXPECT_EQ(must(find_images(program)).at(0).reach, Reach::in_place);
}

TEST(Scan, GivesUpOnDataFullOfFalseLeads) {
  Bytes data;
  for (std::uint64_t i = 0; i <= kMaxFalseLeads; ++i)
    append_bytes(data, as_bytes(kFatbinSignature));
  Sightings found;
  EXPECT_THAT(scan(data, found).error().cause, HasSubstr("only look like device code"));
}

}  // namespace
}  // namespace ffmafix::container
