#include "wrapper/cli/audit_text.hpp"

#include <map>

#include <fmt/core.h>

#include "rewriter/support/text.hpp"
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
  RuleCounts total;
  OtherTensorCounts other_tensor;
  std::size_t kernels = 0;
  for (const ImageAudit* image : group) {
    total += image->total();
    for (const KernelAudit& kernel : image->kernels) add_counts(other_tensor, kernel.other_tensor);
    kernels += image->kernels.size();
  }
  const bool is_ptx = first.kind == ImageKind::ptx;
  std::vector<std::string> counts;
  for (const RuleRow& row : rules_to_show(total)) {
    const std::uint64_t count = total[row.rule];
    const std::string amount = is_ptx && counts.empty()
                                   ? counted(count, "operation") + " would become"
                                   : std::to_string(count);
    counts.push_back(fmt::format("{} {}", amount, row.instruction));
  }
  return fmt::format("{}{} in {}{}", is_ptx ? "the driver could still compile it; " : "",
                     list_in_words(counts, "and"), counted(kernels, "kernel"),
                     clause_on(other_tensor));
}

}  // namespace

std::vector<RuleRow> rules_to_show(const RuleCounts& total) {
  std::vector<RuleRow> rows(all_rules().begin(), all_rules().end());
  std::erase_if(rows, [&](const RuleRow& row) { return row.is_tensor && total[row.rule] == 0; });
  return rows;
}

std::string describe_images(const std::vector<ImageAudit>& images) {
  std::map<decltype(key_of(ImageAudit{})), Group> groups;
  for (const ImageAudit& image : images) {
    const bool empty = image.kernels.empty() && image.uninspected.empty();
    if (!empty || image.kind == ImageKind::ptx) groups[key_of(image)].push_back(&image);
  }
  std::string text;
  for (const auto& [key, group] : groups) {
    text += fmt::format("  {}: {}\n", title_of(*group.front()), summary_of(group));
  }
  return text;
}

}  // namespace ffmafix::cli
