#include "tests/support/containers/containers.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "rewriter/support/file.hpp"
#include "tests/support/command.hpp"
#include "tests/support/compile.hpp"
#include "tests/support/files.hpp"
#include "tests/support/must.hpp"

namespace ffmafix::test {
namespace {

Source sample_source() {
  return {"sample", R"(
    extern "C" __global__ void sample(float* data) {
      float x = data[threadIdx.x];
    #pragma unroll
      for (int i = 0; i < 64; ++i) x = x * data[i] + 1;
      data[threadIdx.x] = x;
    })"};
}

}  // namespace

Bytes sample_cubin(const Toolkit& toolkit, unsigned sm) {
  return must(compile_cubin(toolkit, sample_source(), {fmt::format("sm_{}", sm)}));
}

std::string sample_ptx(const Toolkit& toolkit, unsigned sm) {
  return must(compile_ptx(toolkit, sample_source(), {fmt::format("sm_{}", sm)}));
}

Bytes sample_fatbin(const Toolkit& toolkit, const FatbinRecipe& recipe) {
  const TemporaryFolder folder;
  std::vector<std::string> words = {toolkit.root() / "bin/fatbinary", "-64", "--create=out"};
  if (recipe.compression != "none") {
    words.insert(words.end(), {"--compress-all", "--compress-mode=" + recipe.compression});
  }
  words.insert(words.end(), recipe.options.begin(), recipe.options.end());
  for (const unsigned sm : recipe.cubins) {
    folder.write(fmt::format("{}.cubin", sm), as_text(sample_cubin(toolkit, sm)));
    words.push_back(fmt::format("--image3=kind=elf,sm={0},file={0}.cubin", sm));
  }
  if (recipe.ptx) {
    folder.write("k.ptx", sample_ptx(toolkit, *recipe.ptx));
    words.push_back(fmt::format("--image3=kind=ptx,sm={},file=k.ptx", *recipe.ptx));
  }
  must(output_of({.words = words, .directory = folder.path()}));
  return must(read_file(folder / "out"));
}

std::vector<Bytes> cubins_by_cuobjdump(const Toolkit& toolkit, ByteView file) {
  const TemporaryFolder input, output;
  const std::string path = input.write("file", as_text(file));
  must(output_of({.words = {must(toolkit.tool("cuobjdump")), "-all", "-xelf", "all", path},
                  .directory = output.path()}));
  std::vector<std::filesystem::path> paths(std::filesystem::directory_iterator(output.path()), {});
  std::sort(paths.begin(), paths.end());
  std::vector<Bytes> cubins;
  cubins.reserve(paths.size());
  for (const std::filesystem::path& cubin : paths) cubins.push_back(must(read_file(cubin)));
  return cubins;
}

std::string host_source(const std::string& name,
                        const std::vector<std::filesystem::path>& fatbins) {
  std::string text = R"(
    long write(int, const void*, unsigned long);
    struct wrapper { int magic, version; const unsigned long* fatbin; void* inputs; };
    static char zeroed[70000];
  )";
  std::string body;
  for (std::size_t i = 0; i < fatbins.size(); ++i) {
    text += fmt::format(R"(
      __asm__(".pushsection .nv_fatbin, \"a\"; .balign 8; data{0}: .incbin \"{1}\"; .popsection");
      extern const unsigned long data{0}[] __attribute__((visibility("hidden")));
      static volatile struct wrapper wrapper{0} __attribute__((section(".nvFatBinSegment"))) =
          {{0x466243b1, 1, data{0}, 0}};
    )",
                        i, fatbins[i].string());
    body += fmt::format("write(1, wrapper{0}.fatbin, 16 + wrapper{0}.fatbin[1]);\n", i);
  }
  return text + fmt::format(R"(
    void print_{}(void) {{
      for (int i = 0; i < sizeof zeroed; ++i) if (zeroed[i]++) __builtin_trap();
      {}
    }})",
                            name, body);
}

}  // namespace ffmafix::test
