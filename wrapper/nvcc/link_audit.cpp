#include "wrapper/nvcc/link_audit.hpp"

#include <algorithm>
#include <map>

#include <fmt/core.h>

#include "rewriter/container/format.hpp"
#include "rewriter/files/audit.hpp"
#include "rewriter/files/selection.hpp"
#include "rewriter/translate.hpp"
#include "wrapper/nvcc/console.hpp"
#include "wrapper/nvcc/options.hpp"

namespace ffmafix::nvcc {
namespace {

constexpr const char* kRemedy =
    "build it with ffmafix-nvcc, link the copy that `ffmafix rewrite` makes of it, or start the "
    "program with `ffmafix run`";

/// For each fatbin, the newest architecture for which it has a cubin that we would rewrite.
using NewestCubins = std::map<const std::uint8_t*, unsigned>;

NewestCubins newest_cubins(const std::vector<Image>& images, const Policy& policy) {
  NewestCubins newest;
  for (const Image& image : images) {
    if (image.kind == ImageKind::cubin && treatment_of(policy, image.sm) == Treatment::rewrite) {
      newest[image.fatbin.data()] = std::max(newest[image.fatbin.data()], image.sm);
    }
  }
  return newest;
}

/// Whether a card would run the image: the driver compiles code only where it finds no cubin.
bool is_reachable(const Image& image, const NewestCubins& newest, const Policy& policy) {
  if (image.kind == ImageKind::cubin) {
    return image.sm == 0 || treatment_of(policy, image.sm) == Treatment::rewrite;
  }
  if (image.kind == ImageKind::unknown) return true;
  // That reaches a card only through nvlink, whose output we rewrite.
  if (image.kind == ImageKind::lto_ir && image.relocatable) return false;
  const auto cubin = newest.find(image.fatbin.data());
  return cubin == newest.end() || cubin->second < image.sm;
}

/// Our own output holds HMMA in exact kernels; a second rewrite tells it apart.
bool is_as_we_would_leave_it(const Image& image, const Policy& policy) {
  if (image.kind != ImageKind::cubin || policy.exact_kernels.empty()) return false;
  const Result<Translation> again =
      unpack(image.payload).and_then([&](const Bytes& cubin) { return translate(cubin, policy); });
  return again && again->report.outcome != Outcome::rewritten;
}

Status check_image(const Image& image, const Policy& policy) {
  FFMAFIX_TRY(const ImageAudit audit, audit_image(image, policy));
  if (!audit.is_finding()) return {};
  if (!audit.uninspected.empty()) {
    // A cubin outside a fatbin shows only now that it is for an unsupported card.
    if (image.kind == ImageKind::cubin && image.sm == 0 && !audit.architecture.empty()) return {};
    const std::string_view what = image.kind == ImageKind::tile_ir ? "Tile IR" : "code";
    return in_image({fmt::format("this link input holds {} that was not inspected: {}", what,
                                 audit.uninspected),
                     "start the program with `ffmafix run`"},
                    image);
  }
  if (is_as_we_would_leave_it(image, policy)) return {};
  return fail(
      fmt::format("this link input still holds {} in its {} code",
                  first_found(audit.unwanted(), audit.rules)->instruction, audit.architecture),
      kRemedy);
}

/// Fails with the first finding: to count all of cuBLAS would slow down every link.
Status check_file(const std::string& path, const Policy& policy) {
  FFMAFIX_TRY(const MappedFile file, MappedFile::open(path));
  const bool is_foreign = container::format_of(file.bytes()) == container::Format::foreign;
  FFMAFIX_TRY(const std::vector<Image> images,
              is_foreign ? container::find_images_in_foreign_file(file.bytes())
                         : find_images(file.bytes()));
  const NewestCubins newest = newest_cubins(images, policy);
  const ImagePolicies policies(images, policy);
  for (std::size_t i = 0; i < images.size(); ++i) {
    if (is_reachable(images[i], newest, policy)) FFMAFIX_CHECK(check_image(images[i], policies[i]));
  }
  return {};
}

}  // namespace

bool audit_link_inputs(const std::vector<std::string>& files, const Arguments& arguments,
                       const Policy& policy) {
  const bool strict = is_on(arguments.settings, "strict");
  bool goes_on = true;
  for (const std::string& file : files) {
    const Status status = check_file(file, policy);
    if (!status) goes_on = report_finding(status.error(), file, strict);
  }
  return goes_on;
}

}  // namespace ffmafix::nvcc
