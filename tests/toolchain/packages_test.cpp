// The wheel, the tarball and the .deb, away from the checkout.
#include "tests/support/vendor.hpp"
#include "tests/toolchain/installed.hpp"

namespace ffmafix::test {
namespace {

TEST_F(Installed, BothPackagesHoldAWorkingProduct) {
  FFMAFIX_NEED(std::ignore, tool("dpkg-shlibdeps"));
  ASSERT_TRUE(works(R"sh(cpack --config "$BUILD/CPackConfig.cmake" -B packages
    mkdir tar; tar -xf packages/*.tar.gz -C tar --strip-components=1
    dpkg-deb -x packages/*.deb deb; dpkg-deb -f packages/*.deb Depends | grep libc6
    tar/libexec/ffmafix/nvcc -arch=sm_80 -cubin hand.ptx -o tar.cubin
    deb/usr/libexec/ffmafix/nvcc -arch=sm_80 -cubin hand.ptx -o deb.cubin)sh"));
  EXPECT_EQ(contents("tar.cubin"), "sm_80");
  EXPECT_EQ(contents("deb.cubin"), "sm_80");
}

TEST_F(Installed, TheWheelsFilesNeedNoLinkAndFindTheNvccThatPipPutBesideThem) {
  FFMAFIX_NEED(const Toolkit wheels, newest_toolkit());
  environment_["WHEELS"] = wheels.root();
  environment_["CUDA_HOME"] = environment_["CUDA_PATH"] = std::nullopt;
  environment_["PYPROJECT"] = repository_path("pyproject.toml");
  ASSERT_TRUE(works(R"sh(
    for component in $(sed -n 's/^install.components = //p' "$PYPROJECT" | tr -d '[]",'); do
      cmake --install "$BUILD" --prefix "$PWD/env" --component "$component"
    done
    test -z "$(find env -type l)"
    ls env/lib/libffmafix_preload.so env/share/cmake/ffmafix/ffmafixConfig.cmake
    mkdir -p env/lib/python3.12/site-packages/nvidia tools
    ln -s "$WHEELS" env/lib/python3.12/site-packages/nvidia/cu13
    for tool in gcc g++ as ld dirname readlink rm; do ln -s "$(command -v $tool)" tools; done
    PATH="$PWD/env/libexec/ffmafix:$PWD/tools"
    nvcc --ffmafix-version >version
    nvcc -arch=sm_80 axpy.cu main.cpp -o app
    "$WHEELS/bin/nvcc" -gencode=arch=compute_80,code=compute_80 -fatbin hand.ptx -o ptx.fatbin
    env/bin/ffmafix rewrite --card sm_80:ffma:safe ptx.fatbin -o compiled.fatbin)sh"));
  EXPECT_EQ(contents("compiled.fatbin"), "compute_80 sm_80");
  EXPECT_TRUE(contains(text_of("version"), "site-packages/nvidia/cu13/bin/nvcc"));
  EXPECT_EQ(contents("app"), "sm_80");
}

TEST_F(Installed, ASourceBuildNamesEveryMissingLibraryAtOnce) {
  environment_["CHECKOUT"] = repository_path("");
  const process::Finished finished = sh(R"(cmake -S "$CHECKOUT" -B b \
    -DCMAKE_FIND_ROOT_PATH="$PWD/nothing" -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY \
    -DCMAKE_DISABLE_FIND_PACKAGE_fmt=ON)");
  EXPECT_NE(finished.code, 0);
  EXPECT_TRUE(contains(finished.err, "install libfmt-dev libzstd-dev liblz4-dev libxxhash-dev\n"))
      << finished.err;
}

class ReleaseBuild : public Workspace {
 protected:
  void SetUp() override {
    if (!full_sweep()) GTEST_SKIP() << "it takes a whole build; set FFMAFIX_TEST_FULL=1";
    Workspace::SetUp();
    environment_["CHECKOUT"] = repository_path("");
    environment_["STAND_IN"] = build_path("tests/stand-in");
    environment_["XDG_CACHE_HOME"] = folder_ / "caches";
  }

  /// Builds, rewrites and runs with the installation in `prefix`.
  void expect_main_job(const std::string& prefix) {
    SCOPED_TRACE(prefix);
    environment_["PREFIX"] = folder_ / prefix;
    ASSERT_TRUE(works(R"sh(PATH=$PREFIX/bin:$PATH
      rm -rf b loaded caches; mkdir loaded; echo 80 >devices
      cmake -S "$PREFIX/share/ffmafix/samples/cmake-project" -B b -DCMAKE_CUDA_ARCHITECTURES=80 \
            -DCMAKE_TOOLCHAIN_FILE="$PREFIX/share/ffmafix/ffmafix.cmake"
      cmake --build b
      "$PREFIX/libexec/ffmafix/nvcc" -arch=sm_80 -cubin hand.ptx -o built.cubin
      "$STOCK" -arch=sm_80 -cubin hand.ptx -o stock.cubin
      ffmafix rewrite stock.cubin -o rewritten.cubin
      LD_LIBRARY_PATH=$STAND_IN ffmafix run -- "$STAND_IN/load_client" dlsym cuModuleLoad stock.cubin
      mv loaded/* loaded.cubin)sh"));
    EXPECT_EQ(contents("stock.cubin"), "sm_80:FFMA");
    for (const char* file : {"b/polynomial", "built.cubin", "rewritten.cubin", "loaded.cubin"}) {
      EXPECT_EQ(contents(file), "sm_80") << file;
    }
  }

  /// Asks readelf, and then glibc 2.28 itself. It follows `expect_main_job`.
  void expect_only_old_glibc() {
    EXPECT_TRUE(works(R"sh(
      for file in bin/ffmafix bin/ffmafix-nvcc lib/libffmafix_preload.so lib/libffmafix_steer.so; do
        readelf -dW "$PREFIX/$file" | grep -E 'NEEDED|RPATH|RUNPATH' >needed
        test -z "$(grep -vE '\[(lib(c|m|dl|rt|pthread)\.so|ld-linux)' needed)"
        readelf -VW "$PREFIX/$file" | sed -n '/Version needs/,$p' | grep -o 'Name: [^ ]*' >versions
        test -z "$(grep -vE ' GLIBC_2\.([0-9]|1[0-9]|2[0-8])(\.[0-9]+)?$' versions)"
      done

      old=$(echo "$CHECKOUT"/.toolkits/portable/*/sysroot/lib64)
      loader=$(echo "$old"/ld-linux*)
      "$loader" --library-path "$old" "$PREFIX/bin/ffmafix" rewrite stock.cubin -o old.cubin
      cmp old.cubin rewritten.cubin

      compile() {
        "$CHECKOUT"/.toolkits/portable/bin/*-gnu-g++ -std=c++20 -pthread -static-libstdc++ -static-libgcc \
          "$CHECKOUT/tests/wrapper/preload/programs/$@" -ldl
      }
      [ -e old_client ] || {
        compile driver.cpp -o libcuda.so.1 -shared -fPIC -Wl,-Bsymbolic
        compile client.cpp -o old_client -Wl,--dynamic-linker="$loader",--disable-new-dtags,-rpath,"$old:$PWD"
      }
      "$PREFIX/bin/ffmafix" run --cache-size 0 -- ./old_client dlsym cuModuleLoad stock.cubin
      cmp loaded/* rewritten.cubin)sh"));
  }
};

TEST_F(ReleaseBuild, EachPackageDoesTheMainJobAndNeedsOnlyAnOldGlibc) {
  ASSERT_TRUE(works(R"sh(dist=${FFMAFIX_TEST_PACKAGES:-dist}
    [ "${FFMAFIX_TEST_PACKAGES:-}" ] || "$CHECKOUT/toolchain/package" dist
    python3 -m venv wheel; wheel/bin/pip install --no-index "$dist"/ffmafix-*-py3-none-manylinux_2_28_*.whl
    mkdir tar; tar -xf "$dist"/*.tar.gz -C tar --strip-components=1
    dpkg-deb -x "$dist"/*.deb deb; test "$(dpkg-deb -f "$dist"/*.deb Depends)" = 'libc6 (>= 2.28)')sh"));
  for (const char* prefix : {"wheel", "tar", "deb/usr"}) {
    expect_main_job(prefix);
    expect_only_old_glibc();
  }

  EXPECT_TRUE(works(R"sh(wheel/bin/pip install nvidia-cuda-nvcc nvidia-cuda-cccl
    mkdir tools; for tool in gcc g++ as ld rm; do ln -s "$(command -v $tool)" tools; done
    env -i PATH="$PWD/tools" wheel/bin/ffmafix-nvcc -arch=sm_80 axpy.cu main.cpp -o app
    wheel/bin/pip uninstall -y ffmafix; test -z "$(find wheel -type f -path 'wheel/*ffmafix*')")sh"));
  EXPECT_EQ(contents("app"), "sm_80");
}

TEST_F(ReleaseBuild, PipBuildsTheLastCommit) {
  ASSERT_TRUE(works(R"sh(python3 -m venv env
    env/bin/pip install "git+file://$CHECKOUT@$(git -C "$CHECKOUT" rev-parse HEAD)")sh"));
  expect_main_job("env");
}

}  // namespace
}  // namespace ffmafix::test
