#include "rewriter/files/verify.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "rewriter/cubin/elf.hpp"
#include "rewriter/files/device_file.hpp"
#include "rewriter/promises.hpp"

namespace ffmafix {
namespace {

Result<Bytes> readable_cubin(const DeviceFile& file, std::size_t index) {
  const Image& image = file.images[index];
  const auto named = [&](const Error& error) {
    return in_file(in_image(error, image).value(), file.path);
  };
  Result<Bytes> bytes = unpack(image.payload);
  if (!bytes) return named(bytes.error());
  const Result<cubin::Cubin> cubin = cubin::read(*bytes);
  if (!cubin) return named(cubin.error());
  return bytes;
}

/// Adds a finding for the first image that we cannot read and a supported card could run.
void note_unread(const DeviceFile& file, std::vector<Error>& findings) {
  const auto unread = std::ranges::find_if(file.unread, [](const Image& image) {
    return treatment_of({.allow_every_sm = true}, image) != Treatment::pass;
  });
  if (unread != file.unread.end()) findings.push_back(file.unread_error(*unread));
}

}  // namespace

Result<Verification> verify_files(const std::string& original, const std::string& rewritten,
                                  std::optional<Mode> mode) {
  FFMAFIX_TRY(const DeviceFile old, open_device_file(original, ImageKind::cubin));
  FFMAFIX_TRY(DeviceFile now, open_device_file(rewritten, ImageKind::cubin));
  Verification verification{.cubins = unsigned(old.images.size()),
                            .compiled = unsigned(remove_compiled_cubins(now, old))};
  note_unread(old, verification.findings);
  note_unread(now, verification.findings);
  if (old.images.size() != now.images.size()) {
    verification.findings.push_back(
        {.cause = fmt::format("it has {} cubins, and the original has {}", now.images.size(),
                              old.images.size()),
         .file = rewritten});
    return verification;
  }
  std::vector<Result<check::Summary>> results(old.images.size());
  const auto check_one = [&](std::size_t i, unsigned threads) -> Status {
    FFMAFIX_TRY(const Bytes before, readable_cubin(old, i));
    FFMAFIX_TRY(const Bytes after, readable_cubin(now, i));
    const Result<check::Promises> promises = promises_of(mode, before);
    results[i] = promises.and_then([&](const auto& made) {
      return Result<check::Summary>(check::verify(before, after, threads, made));
    });
    return {};
  };
  FFMAFIX_CHECK(for_each_image(old.images, check_one));
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results[i]) {
      verification.summary += *results[i];
    } else {
      verification.findings.push_back(
          in_file(in_image(results[i].error(), old.images[i]).value(), original).value());
    }
  }
  return verification;
}

}  // namespace ffmafix
