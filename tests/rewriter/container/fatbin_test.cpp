#include <algorithm>

#include <gmock/gmock.h>

#include "rewriter/container/limits.hpp"
#include "rewriter/container/spool.hpp"
#include "tests/rewriter/container/samples.hpp"
#include "tests/support/containers/containers.hpp"
#include "tests/support/files.hpp"
#include "tests/support/skip.hpp"

namespace ffmafix::container {
namespace {

using test::FatbinRecipe;
using test::must;
using testing::HasSubstr;

class ToolkitFatbin : public testing::TestWithParam<test::ToolkitChoice> {};

TEST_P(ToolkitFatbin, GivesTheImagesThatFatbinaryPacked) {
  FFMAFIX_NEED(const test::Toolkit toolkit, test::toolkit_of(GetParam()));
  for (const auto& [mode, compression] : {std::pair("none", Compression::none),
                                          {"speed", Compression::lz4},
                                          {"size", Compression::zstd}}) {
    const Bytes file = sample_fatbin(toolkit, {.cubins = {80}, .ptx = 75, .compression = mode});
    const std::vector<Image> images = must(find_images(file));
    ASSERT_EQ(images.size(), 2);
    EXPECT_EQ(images[0].architecture + " " + images[1].architecture, "sm_80 compute_75");
    EXPECT_EQ(images[0].payload.compression, compression) << mode;
    EXPECT_TRUE(must(unpack(images[0].payload)) == sample_cubin(toolkit, 80)) << mode;
    EXPECT_THAT(std::string(as_text(must(unpack(images[1].payload)))), HasSubstr(".entry sample"));
    EXPECT_TRUE(must(write_fatbin(must(read_fatbin(file)), {})).flatten() == file) << mode;
  }
}

TEST_P(ToolkitFatbin, IsReadByCuobjdumpAfterAnEditInAnyCompression) {
  FFMAFIX_NEED(const test::Toolkit toolkit, test::toolkit_of(GetParam()));
  FFMAFIX_NEED([[maybe_unused]] const auto cuobjdump, toolkit.tool("cuobjdump"));
  const Bytes file = sample_fatbin(toolkit, {.cubins = {80, 86}, .compression = "speed"});
  const Bytes other = sample_cubin(toolkit, 86);
  for (const Compression compression : {Compression::none, Compression::lz4, Compression::zstd}) {
    EXPECT_TRUE(cubins_by_cuobjdump(toolkit, with_images(file, {other}, compression)) ==
                std::vector(2, other));
  }
}

INSTANTIATE_TEST_SUITE_P(Toolkits, ToolkitFatbin, testing::ValuesIn(test::kToolkitChoices));

TEST(ConcatenatedEntry, GivesItsImagesAndAnEditKeepsTheOthers) {
  FFMAFIX_NEED(const test::Toolkit toolkit, test::newest_toolkit());
  // The name makes each image's header longer, and so do the attributes of sm_100 and later.
  FatbinRecipe recipe{.cubins = {80, 86, 100, 120}, .options = {"--concat", "--ident=eight.cu"}};
  for (const char* mode : {"speed", "size"}) {
    recipe.compression = mode;
    const Bytes file = sample_fatbin(toolkit, recipe);
    std::vector<Bytes> cubins, padded;
    for (const unsigned sm : recipe.cubins) {
      padded.push_back(cubins.emplace_back(sample_cubin(toolkit, sm)));
      padded.back().resize(align_up(padded.back().size(), kFatbinAlignment));
    }
    ASSERT_TRUE(must(find_images(file)).at(3).payload.part_offset);
    EXPECT_TRUE(contents_of_images(file) == padded) << mode;
    EXPECT_TRUE(must(write_fatbin(must(read_fatbin(file)), {})).flatten() == file) << mode;

    cubins[0] = sample_cubin(toolkit, 89);
    const Bytes edited = with_images(file, {cubins[0]});
    EXPECT_TRUE(std::ranges::is_permutation(cubins_by_cuobjdump(toolkit, edited), cubins)) << mode;
    const std::vector<Image> images = must(find_images(edited));
    EXPECT_FALSE(images.at(1).payload.part_offset) << "older drivers read ordinary entries";
    EXPECT_TRUE(images.at(3).payload.part_offset) << "an entry without an edit stays";
  }
}

TEST(ConcatenatedEntry, IsOneUnknownImageUnlessItsTableAccountsForAllOfIt) {
  FFMAFIX_NEED(const test::Toolkit toolkit, test::newest_toolkit());
  const Bytes file = sample_fatbin(toolkit, {.cubins = {80, 86}, .options = {"--concat"}});
  constexpr std::size_t kTable = 16 + 64, kSecondImage = kTable + 8 + 64;
  // The unpacked size; the table's count and size; an image's kind, offset and size.
  for (const std::size_t field :
       {kTable - 8, kTable, kTable + 4, kSecondImage, kSecondImage + 4, kSecondImage + 8}) {
    Bytes changed = file;
    changed[field] += 8;
    const std::vector<Image> images = must(find_images(changed));
    ASSERT_EQ(images.size(), 1) << field;
    EXPECT_EQ(images[0].kind, ImageKind::unknown) << field;
  }
}

TEST(Fatbin, IsRefusedWhereverItIsCut) {
  const Bytes file = fatbin_of(noise(64));
  for (std::size_t size = 0; size < file.size(); ++size) {
    EXPECT_FALSE(find_images(ByteView(file).first(size))) << size;
  }
}

TEST(Fatbin, IsRefusedWithAnythingButZerosAfterIt) {
  Bytes file = fatbin_of(noise(64));
  file.push_back(0);
  EXPECT_TRUE(find_images(file));
  file.push_back(1);
  EXPECT_FALSE(find_images(file));
}

TEST(Unpack, RefusesAWrongSizeAndOneOverTheLimit) {
  for (const Compression compression : {Compression::lz4, Compression::zstd}) {
    const Packed packed = must(pack(Bytes(1000, 7), compression));
    EXPECT_EQ(must(unpack(packed.view())), Bytes(1000, 7));
    EXPECT_FALSE(unpack({packed.stored, compression, 999}));
    EXPECT_FALSE(unpack({packed.stored, compression, 1001}));
    EXPECT_THAT(unpack({packed.stored, compression, kMaxUnpackedImageSize + 1}).error().cause,
                HasSubstr("limit of 256 MiB"));
  }
}

TEST(FindImages, RefusesASmallFileThatClaimsToUnpackToGigabytes) {
  Bytes one = with_images(fatbin_of(noise(64)), {Bytes(1000)}, Compression::zstd);
  constexpr std::size_t kUnpackedSizeField = 16 + 0x38;
  store(one, kUnpackedSizeField, kMaxUnpackedImageSize);
  Bytes file;
  for (int i = 0; i < 8; ++i) append_bytes(file, one);
  EXPECT_THAT(find_images(file).error().cause, HasSubstr("unpacked code for a file of its size"));
}

TEST(Spool, GivesBackWhatItHoldsFromItsFileOrElseFromTheHeap) {
  const test::TemporaryFolder folder;
  for (const std::filesystem::path& place : {folder.path(), folder / "missing"}) {
    std::vector<Held> held;
    {
      Spool spool(place, 10);
      for (std::uint8_t i = 1; i < 5; ++i) {
        held.push_back(spool.hold({Bytes(std::size_t{3} << (i * 6), i), Compression::zstd, i}));
      }
      held.push_back(spool.hold({Bytes(std::size_t{3} << 24, 4), Compression::zstd, 4}));
      spool.release_pages();
    }
    for (const Held& image : held) {
      const std::uint64_t i = image.payload.size;
      EXPECT_EQ(std::ranges::count(image.payload.stored, i), 3 << (i * 6));
    }
    EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
  }
}

}  // namespace
}  // namespace ffmafix::container
