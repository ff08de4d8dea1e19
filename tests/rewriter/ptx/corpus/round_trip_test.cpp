#include <atomic>

#include "rewriter/files/device_code.hpp"
#include "rewriter/ptx/module.hpp"
#include "tests/support/compile.hpp"
#include "tests/support/must.hpp"
#include "tests/support/parallel.hpp"
#include "tests/support/skip.hpp"
#include "tests/support/text.hpp"
#include "tests/support/vendor.hpp"

namespace ffmafix::test {
namespace {

/// Kernels are counted too, since a reader that made one statement of it all would be lossless.
Status check_round_trip(std::string_view text) {
  FFMAFIX_TRY(const ptx::Module module, ptx::read(text));
  if (ptx::write(module) != text) return fail("it is not written as it was read");
  const auto kernels = std::ranges::count(module.functions, true, &ptx::Function::is_kernel);
  const auto declarations = std::ranges::count_if(module.statements, [](const auto& statement) {
    return statement.kind == ptx::StatementKind::directive && contains(statement.text, ".entry ");
  });
  if (std::size_t(kernels + declarations) != count_of(text, ".entry "))
    return fail("a kernel is lost");
  return {};
}

class PtxOfSharedKernels : public testing::TestWithParam<ToolkitChoice> {};

TEST_P(PtxOfSharedKernels, MakesTheRoundTrip) {
  FFMAFIX_NEED(const Toolkit toolkit, toolkit_of(GetParam()));
  const std::vector<Source> sources = shared_kernels();
  parallel_for(sources.size(), [&](std::size_t i) {
    Build build{sources[i].supports("sm_90") ? "sm_90" : "sm_90a"};
    must(check_round_trip(must(compile_ptx(toolkit, sources[i], build))));
    constexpr std::size_t kSampledOneIn = 9;
    if (!full_sweep() && i % kSampledOneIn != 0) return;
    build.flags = {"-G"};
    must(check_round_trip(must(compile_ptx(toolkit, sources[i], build))));
  });
}

INSTANTIATE_TEST_SUITE_P(Toolkits, PtxOfSharedKernels, testing::ValuesIn(kToolkitChoices));

TEST(PtxOfVendorLibraries, MakesTheRoundTrip) {
  FFMAFIX_NEED(const std::filesystem::path curand, vendor_library("curand"));
  std::vector<std::filesystem::path> paths = {curand};
  for (const auto& entry : std::filesystem::directory_iterator(curand.parent_path())) {
    const std::string name = entry.path().filename();
    const bool is_library = name.starts_with("libcu") || name.starts_with("libnccl");
    if (full_sweep() && is_library && name.ends_with(".so")) paths.push_back(entry);
  }
  std::atomic<std::uint64_t> count = 0, bytes = 0;
  for (const std::filesystem::path& path : paths) {
    const MappedFile file = must(MappedFile::open(path));
    std::vector<Image> images = must(find_images(file.bytes()));
    std::erase_if(images, [](const Image& image) { return image.kind != ImageKind::ptx; });
    const Status status = for_each_image(images, [&](std::size_t i, unsigned) -> Status {
      FFMAFIX_TRY(const Bytes text, unpack(images[i].payload));
      ++count;
      bytes += text.size();
      return check_round_trip(as_text(text));
    });
    EXPECT_TRUE(status) << path << ": " << describe(status.error());
  }
  EXPECT_GT(count, 0);
  std::printf("%lu PTX images, %lu MiB\n", count.load(), bytes.load() >> 20);
}

}  // namespace
}  // namespace ffmafix::test
