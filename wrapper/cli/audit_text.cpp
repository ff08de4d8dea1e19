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

/// All but the tensor rules that have nothing to replace.
std::vector<RuleRow> rules_to_show(const Group& group) {
  RuleCounts total;
  for (const ImageAudit* image : group) total += image->total();
  std::vector<RuleRow> rows(all_rules().begin(), all_rules().end());
  std::erase_if(rows, [&](const RuleRow& row) { return row.is_tensor && total[row.rule] == 0; });
  return rows;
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
  for (const RuleRow& row : rules_to_show(group)) {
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

/// A line of the table of kernels, with `cell(row)` in the column of each rule.
template <class Cell>
std::string table_line(const std::vector<RuleRow>& rules, const Cell& cell,
                       std::string_view kernel) {
  std::string line;
  for (const RuleRow& row : rules)
    line += fmt::format("{:>{}} ", cell(row),
                        line.empty() ? 10 : std::max<std::size_t>(6, row.instruction.size()));
  return fmt::format("{} {}\n", line, kernel);
}

std::string kernel_table(const Group& group) {
  const std::vector<RuleRow> rules = rules_to_show(group);
  std::string rows;
  for (const ImageAudit* image : group) {
    const std::string place = image->location.empty() ? "" : "  in " + image->location;
    for (const KernelAudit& kernel : image->kernels) {
      if (kernel.counts == RuleCounts{} && kernel.other_tensor.empty()) continue;
      rows += table_line(
          rules, [&](const RuleRow& row) { return kernel.counts[row.rule]; },
          printable(kernel.name + place) + clause_on(kernel.other_tensor));
    }
  }
  if (rows.empty()) return "";
  return table_line(
             rules, [](const RuleRow& row) { return row.instruction; }, "kernel") +
         rows;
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
