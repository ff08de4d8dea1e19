// Which code the driver gets for what a program loads.
#include "rewriter/container/fatbin.hpp"
#include "tests/support/text.hpp"
#include "tests/wrapper/preload/rig.hpp"

namespace ffmafix::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class LoadedImage : public Rig {
 protected:
  /// k.fatbin, after a change to a field in the header of one entry.
  template <class T>
  void relabel(const std::string& architecture, std::size_t field, T value) const {
    Bytes fatbin = must(read_file(folder / "k.fatbin"));
    for (const auto& entry : must(container::read_fatbin(fatbin)).entries) {
      if (entry.architecture() != architecture) continue;
      store(fatbin, entry.whole.data() - fatbin.data() + field, value);
    }
    folder.write("k.fatbin", as_text(fatbin));
  }
  static constexpr std::size_t kKindField = 0, kArchitectureField = 28;

  /// Packs `--image3` options with the newest toolkit.
  void pack(const Toolkit& newest, const std::string& name, Words words) const {
    words.insert(words.begin(), {newest.root() / "bin/fatbinary", "-64", "--create=" + name});
    ASSERT_EQ(start(words).err, "");
  }

  /// What the client prints for a load with JIT options.
  std::string with_options(const std::string& options, const std::string& file) {
    environment["CLIENT_OPTIONS"] = options;
    const auto finished = run_client({"dlsym", "cuModuleLoadDataEx", file});
    return finished.out + finished.err;
  }
};

TEST_F(LoadedImage, IsNeverACubinForTegra) {
  relabel("sm_86", kArchitectureField, std::uint32_t{87});
  set_devices("89");
  EXPECT_TRUE(load("cuModuleLoadData", "k.fatbin") == rewritten(80));
}

TEST_F(LoadedImage, ForAHealthyCardIsItsEntryByteForByte) {
  FFMAFIX_NEED(const Toolkit newest, newest_toolkit());
  folder.write("k.cu", "__global__ void k(float* p) { p[0] = p[1] * p[2] + p[3]; }");
  set_devices("80 120");
  for (const std::string code : {"sm_120f", "compute_120f"}) {
    ASSERT_EQ(start({newest.root() / "bin/nvcc", "-fatbin", "-gencode=arch=compute_80,code=sm_80",
                     "-gencode=arch=compute_120f,code=" + code, "k.cu"})
                  .err,
              "");
    const Bytes before = must(read_file(folder / "k.fatbin"));
    const Bytes after = load("cuLibraryLoadData", "k.fatbin", {"--card", "cmp170hx"});
    const auto entries = must(container::read_fatbin(before)).entries;
    const auto healthy = std::ranges::find(entries, code, &container::FatbinEntry::architecture);
    ASSERT_NE(healthy, entries.end());
    EXPECT_TRUE(as_text(after).ends_with(as_text(healthy->whole))) << code;
    EXPECT_TRUE(cubins_by_cuobjdump(newest, after).at(0) !=
                cubins_by_cuobjdump(newest, before).at(0));
  }
}

TEST_F(LoadedImage, ComesOutOfAConcatenatedEntry) {
  FFMAFIX_NEED(const Toolkit newest, newest_toolkit());
  pack(newest, "joined",
       {"--concat", "--compress-all", "--image3=kind=elf,sm=75,file=sm_75.linked",
        "--image3=kind=elf,sm=80,file=sm_80.linked", "--image3=kind=elf,sm=86,file=sm_86.linked"});
  ASSERT_TRUE(must(container::read_fatbin(must(read_file(folder / "joined"))))
                  .entries.at(1)
                  .payload.part_offset);
  EXPECT_TRUE(load("cuModuleLoadData", "joined") == rewritten(80));
  set_devices("75 86");
  const Words card = {"--card", "sm_75:ffma:safe"};
  EXPECT_TRUE(cubins_by_cuobjdump(toolkit, load("cuLibraryLoadData", "joined", card)) ==
              (std::vector{rewritten(75), cubin(86)}));
}

TEST_F(LoadedImage, IsWhatTheLinkerMakesOfTileIrUnlessThereIsACubin) {
  FFMAFIX_NEED(const Toolkit newest, newest_toolkit());
  folder.write("t.cu", "__tile_global__ void t(float* p) { p[0] = p[1] * p[2] + p[3]; }");
  ASSERT_EQ(start({newest.root() / "bin/nvcc", "-std=c++20", "--enable-tile", "-arch=sm_80",
                   "--tilebc", "t.cu"})
                .code,
            0);
  const std::string tile_ir = "--image3=kind=tileir,sm=80,file=t.tilebc";
  pack(newest, "alone", {tile_ir});
  pack(newest, "both", {tile_ir, "--image3=kind=elf,sm=80,file=k.cubin"});
  for (const char* file : {"alone", "t.tilebc"}) {
    EXPECT_TRUE(load("cuModuleLoadData", file) == rewritten(80)) << file;
    EXPECT_THAT(start({newest.root() / "bin/cuobjdump", "link-input"}).out, HasSubstr("tile ir"));
  }

  // The linker of a driver without Tile IR returns a cubin without code.
  folder.write("empty.ptx", ".version 8.0\n.target sm_80\n.address_size 64\n");
  ASSERT_EQ(
      start({newest.root() / "bin/ptxas", "-arch=sm_80", "empty.ptx", "-o", "sm_80.linked"}).code,
      0);
  EXPECT_TRUE(load("cuModuleLoadData", "both") == rewritten(80));
  const auto refused = run_client({"dlsym", "cuModuleLoadData", "alone", "t.tilebc"});
  EXPECT_EQ(refused.out, "801\n801\n");
  EXPECT_THAT(refused.err, AllOf(HasSubstr("Tile IR"), HasSubstr("tileiras")));
}

TEST_F(LoadedImage, IsNeverAnUnknownEntry) {
  folder.write("linker-fails", "");
  relabel("sm_86", kKindField, std::uint16_t{0x400});
  EXPECT_TRUE(load("cuModuleLoadData", "k.fatbin") == rewritten(80));

  set_devices("70");  // below the architecture that the entry names
  const auto refused = run_client({"dlsym", "cuModuleLoadData", "k.fatbin"});
  EXPECT_EQ(refused.out, "801\n");
  EXPECT_THAT(refused.err, HasSubstr("unknown entry"));
}

// The client takes and prints options as NAME=VALUE, with the numbers of CUjit_option.

TEST_F(LoadedImage, IsCompiledWithTheProgramsOptionsAndTheyGetTheAnswers) {
  // Registers, threads per block and fallback strategy; the driver rounds the threads up.
  EXPECT_EQ(with_options("0=32 1=250 10=1", "k.ptx"), "0=32 1=256 10=1 0\n");
  EXPECT_EQ(read_text(folder / "link-options"), "0=32 1=250 ");
  EXPECT_TRUE(take_loaded().at(0) == rewritten(80));
  // The size of the log becomes its length, which the load of a cubin would set to 0.
  EXPECT_EQ(with_options("4=100", "k.ptx"), "4=42 0\n");
  EXPECT_EQ(with_options("4=100", "k.cubin"), "4=0 0\n");
  EXPECT_EQ(with_options("9=75", "k.ptx"), "9=75 0\n");
  EXPECT_THAT(with_options("1=256 9=80", "k.ptx"), testing::StartsWith("1=256 9=80 1\n"));
}

TEST_F(LoadedImage, ForABlockSizeIsCompiledOnEachDevice) {
  set_devices("75 86");
  environment["CLIENT_OPTIONS"] = "1=256";
  EXPECT_EQ(run_client({"dlsym", "cuLibraryLoadData", "k.ptx"}).out, "1=256 0\n");
  EXPECT_TRUE(cubins_by_cuobjdump(toolkit, take_loaded().at(0)) ==
              (std::vector{rewritten(75), rewritten(86)}));
}

TEST_F(LoadedImage, FollowsTheFallbackStrategyWhereNoCubinFitsExactly) {
  set_devices("86");
  folder.write("older", as_text(sample_fatbin(toolkit, {.cubins = {80}, .ptx = 75})));
  EXPECT_EQ(with_options("10=0", "older"), "10=0 0\n");
  EXPECT_TRUE(take_loaded().at(0) == rewritten(86));
  EXPECT_EQ(with_options("10=1", "older"), "10=1 0\n");
  EXPECT_TRUE(take_loaded().at(0) == rewritten(80));
}

}  // namespace
}  // namespace ffmafix::test
