#include "wrapper/nvcc/prune.hpp"

#include <fmt/core.h>

#include "rewriter/files/audit.hpp"
#include "wrapper/nvcc/console.hpp"
#include "wrapper/nvcc/options.hpp"
#include "wrapper/nvcc/targets.hpp"

namespace ffmafix::nvcc {
namespace {

/// What follows `code=PREFIX` in each of the step's targets.
std::vector<std::string> targets_with(const Step& nvprune, std::string_view prefix) {
  const std::string lead = fmt::format(",code={}", prefix);
  std::vector<std::string> targets;
  for (const Word& word : nvprune.words) {
    const std::size_t at = word.value.find(lead);
    if (word.value.starts_with("arch=") && at != std::string::npos) {
      targets.push_back(word.value.substr(at + lead.size()));
    }
  }
  return targets;
}

Status check_kernels_stay(const std::string& original, const std::string& copy) {
  FFMAFIX_TRY(const MappedFile pruned, MappedFile::open(copy));
  FFMAFIX_TRY(const std::vector<Image> left, find_images(pruned.bytes()));
  if (!left.empty()) return {};
  FFMAFIX_TRY(const FileAudit before, audit_file(original, {}));
  for (const ImageAudit& image : before.images) {
    if (image.kernels.empty() && image.uninspected.empty()) continue;
    return fail(
        fmt::format("--prune removed all its device code, such as that for {}", image.architecture),
        "name the same architectures in the compile and in the link");
  }
  return {};
}

}  // namespace

Step keeping_stand_ins(const Step& nvprune, const Request& request) {
  Coverage coverage{targets_with(nvprune, "compute_"), targets_with(nvprune, "sm_")};
  // The inputs may come from commands with other options, and PTX alone would serve any later card.
  coverage.for_any_card = !request.arguments.names_architecture() || coverage.cubins.empty();
  Words words = nvprune.words;
  for (const MissingCubin& cubin : missing_cubins(request.policy, coverage)) {
    const std::string target = fmt::format("arch=compute_{},code=sm_{}", cubin.ptx, cubin.target);
    words.insert(words.begin() + 1, {literal("-gencode"), literal(target)});
  }
  return make_command(Role::nvprune, std::move(words));
}

bool check_pruned(const std::string& original, const std::string& copy, const Settings& settings) {
  const Status status = check_kernels_stay(original, copy);
  return status || report_finding(status.error(), original, is_on(settings, "strict"));
}

}  // namespace ffmafix::nvcc
