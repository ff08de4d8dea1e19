// What only the newest toolkit makes, at the wrapper and at the commands for files.
#include <gmock/gmock.h>

#include "tests/wrapper/nvcc/driver/workspace.hpp"

namespace ffmafix::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;

class NewestToolkit : public Workspace {
 protected:
  void SetUp() override {
    FFMAFIX_NEED(const Toolkit toolkit, newest_toolkit());
    use(toolkit);
    environment_["CUDA_ROOT"] = toolkit.root();  // for tileiras
    environment_["PATH"] =
        join(std::vector<std::string>{toolkit.nvcc.parent_path(), build_path("bin"),
                                      process::variable("PATH")},
             ":");
  }
};

TEST_F(NewestToolkit, ConcatenatedEntriesAreReadAtEveryDoor) {
  ASSERT_TRUE(works(R"sh(
    targets='--concat -gencode arch=compute_80,code=[sm_80,compute_80] -gencode arch=compute_90,code=[sm_90,compute_90]'
    "$STOCK" $targets -dc hand.ptx -o stock.o; "$NVCC" $targets -dc hand.ptx -o ours.o
    ffmafix rewrite stock.o -o rewritten.o; ffmafix verify stock.o rewritten.o | grep '2 FFMA split'
    ffmafix disasm stock.o --arch sm_90 | grep FFMA; ffmafix disasm stock.o --ptx | grep fma.rn
    for file in ours.o rewritten.o; do
      cuobjdump -sass -ptx $file >listing
      test "$(grep -c FMUL listing)" = 2; test "$(grep -c 'FFMA\|fma\.' listing)" = 0
    done
    "$NVCC" --ffmafix-strict -arch=sm_80 ours.o plain.c main.cpp)sh"));
  EXPECT_EQ(contents("stock.o"), "compute_80 compute_90 sm_80:FFMA sm_90:FFMA");
  EXPECT_EQ(contents("ours.o"), "sm_80 sm_90");
  EXPECT_EQ(contents("rewritten.o"), "sm_80 sm_90");
  EXPECT_TRUE(refuses(R"("$NVCC" --ffmafix-strict -arch=sm_80 stock.o plain.c main.cpp -o app)",
                      "stock.o: this link input still holds FFMA", "app"));
}

TEST_F(NewestToolkit, PruneKeepsTheCubinsThatStandInForPtx) {
  // No wheel has nvprune. This one keeps all of a file if it is asked for sm_80, and else nothing.
  folder_.write("tools/nvprune", R"(#!/bin/sh
    for input; do [ "$before" = -o ] && output=$input; before=$input; done
    case "$* " in
      *code=sm_80\ *) cp "$input" "$output" ;;
      *) echo 'static int unused;' | cc -c -x c - -o "$output" ;;
    esac)");
  ASSERT_TRUE(works(R"(chmod +x tools/nvprune; gcc -c plain.c main.cpp
    "$NVCC" -arch=compute_80 -dc hand.ptx -o ours.o; "$STOCK" -arch=sm_80 -dc hand.ptx -o stock.o)"));
  const std::string link =
      R"(PATH="$PWD/tools:$PATH" "$NVCC" --prune -rdc=true --ffmafix-strict -o app )";
  EXPECT_TRUE(refuses(link + "-arch=sm_90 -Xnvlink --suppress-arch-warning ours.o",
                      "ours.o: --prune removed all", "app"));
  EXPECT_TRUE(
      refuses(link + "-arch=sm_80 stock.o plain.o main.o", "stock.o: this link input", "app"));
  EXPECT_TRUE(works(link + "-arch=compute_80 ours.o plain.o main.o"));
  EXPECT_EQ(contents("app"), "sm_80");
}

TEST_F(NewestToolkit, TileIrIsTreatedAsPtxIs) {
  folder_.write("tile.cu", R"(
    #include "cuda_tile.h"
    namespace ct = cuda::tiles;
    __tile_global__ void square(float* v) {
      const auto at = v + ct::iota<ct::tile<int, ct::shape<8>>>();
      const auto x = ct::load(at);
      ct::store(at, x * x + x);
    })");
  // One cubin comes from nvcc's own step, and one has to stand in for Tile IR.
  ASSERT_TRUE(works(R"("$NVCC" -std=c++20 --enable-tile -keep -c tile.cu \
                               -gencode arch=compute_80,code=[compute_80,sm_90])"));
  EXPECT_EQ(contents("tile.o"), "sm_80 sm_90a");
  EXPECT_TRUE(works(
      "cuobjdump -sass tile.o >listing; grep -q FMUL listing; ! grep 'FFMA\\|tile ir' listing"));

  ASSERT_TRUE(works(R"sh(
    pack() { out=$1; shift; fatbinary -64 --create=$out --image3=kind=tileir,sm=80,file=tile.tilebc "$@"; }
    pack alone; pack both --image3=kind=elf,sm=80,file=tile.tile.sm_80.orig.cubin
    printf '.section .rodata\n.byte 1\n.incbin "tile.tilebc"\n.byte 1\n' | cc -c -x assembler - -o data.o
    ffmafix rewrite both -o dropped 2>&1 | grep 'dropped 1 Tile IR image'
    cuobjdump both | grep 'tile ir'; cuobjdump dropped | grep -c 'tile ir' | grep -x 0)sh"));
  EXPECT_EQ(contents("dropped"), "sm_80");
  for (const char* file : {"tile.tilebc", "alone", "data.o"}) {
    const process::Finished audited = sh(std::string("ffmafix audit ") + file);
    EXPECT_EQ(audited.code, 1) << file;
    EXPECT_THAT(audited.out, AllOf(HasSubstr("Tile IR"), HasSubstr("could still compile it")));
  }
  std::string ends_early = text_of("tile.tilebc");
  ends_early[12] = 0;  // the id of its first section
  folder_.write("damaged", ends_early);
  EXPECT_EQ(sh("ffmafix audit damaged").code, 2);
  EXPECT_EQ(sh("ffmafix rewrite alone -o out").code, 1);
  EXPECT_THAT(sh("ffmafix rewrite tile.tilebc -o out").err, HasSubstr("this is Tile IR"));
  EXPECT_TRUE(refuses(R"("$NVCC" --ffmafix-strict -arch=sm_80 data.o plain.c main.cpp -o app)",
                      "this link input holds Tile IR", "app"));
  EXPECT_TRUE(refuses(
      R"("$NVCC" --ffmafix-strict -std=c++20 --tile-only -tilebc -arch=sm_80 tile.cu -o out.tilebc)",
      "compiled later", "out.tilebc"));

  // The wrappers of tile code lie in a section of their own, and follow a fatbin that moves.
  ASSERT_TRUE(works(
      R"sh("$STOCK" -std=c++20 --enable-tile -arch=sm_80 --compress-mode=size tile.cu plain.c main.cpp -o stock
    ffmafix rewrite stock -o rewritten --mode exact; test "$(./rewritten)" = 7)sh"));
  // PTX without code stays, as it brings no FFMA back.
  EXPECT_THAT(sh("ffmafix audit rewritten").out,
              AllOf(testing::StartsWith("clean"), testing::Not(HasSubstr("Tile IR"))));
}

}  // namespace
}  // namespace ffmafix::test
