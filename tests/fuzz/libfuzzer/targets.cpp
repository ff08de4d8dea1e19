#include "tests/fuzz/libfuzzer/targets.hpp"

#include <cstdio>
#include <cstdlib>

#include "rewriter/container/archive.hpp"
#include "rewriter/container/format.hpp"
#include "rewriter/container/rebuild.hpp"
#include "rewriter/emulator/launch.hpp"
#include "rewriter/files/audit.hpp"
#include "rewriter/ptx/census.hpp"
#include "rewriter/translate.hpp"

namespace ffmafix::fuzz {
namespace {

void require(bool kept, const char* promise) {
  if (kept) return;
  std::fprintf(stderr, "broken promise: %s\n", promise);
  std::abort();
}

bool fuzz_cubin(ByteView input) {
  // The mode comes from the header's padding, so that seeds are plain cubins.
  constexpr std::size_t kPaddingByte = 15;
  constexpr Mode kModes[] = {Mode::safe, Mode::exact, Mode::split, Mode::throttled};
  const Policy policy{.mode = kModes[load<std::uint8_t>(input, kPaddingByte).value_or(0) % 4],
                      .rules = {Rule::ffma, Rule::dp4a}};
  const Result<Translation> translation = translate(input, policy);
  if (!translation) return false;
  const Bytes& cubin = translation->cubin;
  const auto audit = audit_image({.kind = ImageKind::cubin, .payload = {cubin}}, policy);
  require(audit.has_value(), "a translation can be read");
  require(policy.mode == Mode::throttled || audit->total()[Rule::ffma] == 0, "it holds no FFMA");
  return true;
}

/// Audits every image, then grows those that may grow and rebuilds the file.
template <container::Format Expected>
bool fuzz_container(ByteView input) {
  if (container::format_of(input) != Expected) return false;
  const Result<std::vector<Image>> images = find_images(input);
  if (!images) return false;
  container::Edits edits;
  for (const Image& image : *images) {
    // Merely allocating the largest allowed image would take most of the fuzzer's time.
    constexpr std::uint64_t kLargestUnpacked = 1 << 22;
    if (image.payload.size <= kLargestUnpacked) static_cast<void>(audit_image(image, {}));
    if (image.reach != Reach::free || image.fatbin.empty()) continue;
    const Bytes grown(image.payload.stored.size() + 40, 1);
    edits[image.payload.id()].contents = container::Held::of({grown, {}, grown.size()});
  }
  const Result<container::Rope> rebuilt = container::rebuild(input, edits);
  if (!rebuilt || rebuilt->size() > 16 * input.size() + (1 << 20)) return true;
  const Bytes file = rebuilt->flatten();
  const Result<std::vector<Image>> again = find_images(file);
  if (Expected == container::Format::fatbin) {
    require(again && again->size() == images->size(), "a rebuilt fatbin keeps its images");
  }
  return true;
}

bool fuzz_archive(ByteView input) {
  static_cast<void>(container::thin_archive_files(input));
  return fuzz_container<container::Format::archive>(input);
}

bool fuzz_ptx(ByteView input) {
  const Result<ptx::Module> module = ptx::read(as_text(input));
  if (!module) return false;
  require(ptx::write(*module) == as_text(input), "PTX is written as it was read");
  require(ptx::take_census(*module).size() == module->functions.size(), "each function is counted");
  return true;
}

bool fuzz_launch(ByteView input) { return emulator::read_launch(as_text(input)).has_value(); }

}  // namespace

Target target_named(std::string_view name) {
  constexpr std::pair<std::string_view, Target> kTargets[] = {
      {"cubin", fuzz_cubin},     {"fatbin", fuzz_container<container::Format::fatbin>},
      {"archive", fuzz_archive}, {"host", fuzz_container<container::Format::host_elf>},
      {"ptx", fuzz_ptx},         {"launch", fuzz_launch},
  };
  for (const auto& [known, target] : kTargets) {
    if (known == name) return target;
  }
  return nullptr;
}

}  // namespace ffmafix::fuzz
