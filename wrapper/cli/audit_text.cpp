#include "wrapper/cli/audit_text.hpp"

#include <map>

#include <fmt/core.h>

#include "wrapper/cli/subcommand.hpp"

namespace ffmafix::cli {
namespace {

using Group = std::vector<const ImageAudit*>;

/// Images with equal keys share a line. Shorter names come first, which orders them by number.
auto key_of(const ImageAudit& image) {
  return std::tuple(image.hidden, image.kind, image.architecture.size(), image.architecture,
                    image.uninspected, image.concerned);
}

std::string title_of(const ImageAudit& image) {
  std::string title = image.architecture.empty() ? "device code" : printable(image.architecture);
  if (image.kind == ImageKind::ptx) title += " PTX";
  if (image.kind == ImageKind::tile_ir)
    title = image.architecture.empty() ? "Tile IR" : title + " Tile IR";
  if (image.hidden) title += ", hidden in data";
  if (!image.concerned) title += " (does not count)";
  return title;
}

std::string summary_of(const Group& group) {
  const ImageAudit& first = *group.front();
  if (!first.uninspected.empty()) {
    return fmt::format("{} not inspected: {}", counted(group.size(), "image"),
                       printable(first.uninspected));
  }
  Counts total;
  std::size_t kernels = 0;
  for (const ImageAudit* image : group) {
    total += image->total();
    kernels += image->kernels.size();
  }
  if (first.kind == ImageKind::ptx) {
    return fmt::format("the driver could still compile it; {} would become FFMA and {} DP4A in {}",
                       counted(total.ffma, "operation"), total.dp4a, counted(kernels, "kernel"));
  }
  return fmt::format("{} FFMA and {} DP4A in {}", total.ffma, total.dp4a,
                     counted(kernels, "kernel"));
}

std::string kernel_table(const Group& group) {
  std::string rows;
  for (const ImageAudit* image : group) {
    const std::string place = image->location.empty() ? "" : "  in " + image->location;
    for (const KernelAudit& kernel : image->kernels) {
      if (kernel.counts == Counts{}) continue;
      rows += fmt::format("{:>10} {:>6}  {}\n", kernel.counts.ffma, kernel.counts.dp4a,
                          printable(kernel.name + place));
    }
  }
  return rows.empty() ? "" : fmt::format("{:>10} {:>6}  kernel\n{}", "FFMA", "DP4A", rows);
}

}  // namespace

std::string describe_images(const std::vector<ImageAudit>& images, Detail detail) {
  std::map<decltype(key_of(ImageAudit{})), Group> groups;
  for (const ImageAudit& image : images) {
    const bool empty = image.kernels.empty() && image.uninspected.empty();
    if (!empty || image.kind == ImageKind::ptx) groups[key_of(image)].push_back(&image);
  }
  std::string text;
  for (const auto& [key, group] : groups) {
    text += fmt::format("  {}: {}\n", title_of(*group.front()), summary_of(group));
    if (detail == Detail::kernels) text += kernel_table(group);
  }
  return text;
}

}  // namespace ffmafix::cli
