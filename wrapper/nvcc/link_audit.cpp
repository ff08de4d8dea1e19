#include "wrapper/nvcc/link_audit.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "rewriter/audit.hpp"
#include "rewriter/container/format.hpp"
#include "rewriter/translate.hpp"
#include "wrapper/nvcc/console.hpp"
#include "wrapper/nvcc/options.hpp"

namespace ffmafix::nvcc {
namespace {

constexpr const char* kRemedy =
    "build it with ffmafix-nvcc, link the copy that `ffmafix rewrite` makes of it, or start the "
    "program with `ffmafix run`";

/// Whether a card would run the image: the driver takes PTX only where it finds no cubin.
bool is_reachable(const Image& image, const std::vector<Image>& all, const Policy& policy) {
  if (image.kind == ImageKind::cubin) {
    return image.sm == 0 || treatment_of(policy, image.sm) == Treatment::rewrite;
  }
  const auto stands_in = [&](const Image& other) {
    return other.kind == ImageKind::cubin && other.fatbin.data() == image.fatbin.data() &&
           other.sm >= image.sm && treatment_of(policy, other.sm) == Treatment::rewrite;
  };
  return image.kind == ImageKind::ptx && std::ranges::none_of(all, stands_in);
}

/// In mode `throttled` our own output holds FFMA; a second rewrite tells it apart.
bool is_as_we_would_leave_it(const Image& image, const Policy& policy) {
  if (image.kind != ImageKind::cubin || policy.mode != Mode::throttled) return false;
  const Result<Translation> again =
      unpack(image.payload).and_then([&](const Bytes& cubin) { return translate(cubin, policy); });
  return again && again->report.outcome != Outcome::rewritten;
}

/// Fails with the first finding: to count all of cuBLAS would slow down every link.
Status check_file(const std::string& path, const Policy& policy) {
  FFMAFIX_TRY(const MappedFile file, MappedFile::open(path));
  // LLVM bitcode, for one.
  if (container::format_of(file.bytes()) == container::Format::foreign) return {};
  FFMAFIX_TRY(const std::vector<Image> images, find_images(file.bytes()));
  for (const Image& image : images) {
    if (!is_reachable(image, images, policy)) continue;
    FFMAFIX_TRY(const ImageAudit audit, audit_image(image, policy));
    if (!audit.uninspected.empty() || !audit.is_finding(policy.rules)) continue;
    if (is_as_we_would_leave_it(image, policy)) continue;
    const bool is_ffma = policy.rules.ffma && audit.total().ffma != 0;
    return fail(fmt::format("this link input still holds {} in its {} code",
                            is_ffma ? "FFMA" : "DP4A", audit.architecture),
                kRemedy);
  }
  return {};
}

}  // namespace

bool audit_link_inputs(const std::vector<std::string>& files, const Arguments& arguments,
                       const Policy& policy) {
  const bool strict = is_on(arguments.settings, "strict");
  bool clean = true;
  for (const std::string& file : files) {
    Status status = check_file(file, policy);
    if (status) continue;
    if (status.error().file != file) status = in_file(status.error(), file);
    print_problem(strict ? "error" : "warning", status.error());
    clean = false;
  }
  return clean || !strict;
}

}  // namespace ffmafix::nvcc
