#include "rewriter/report/audit_json.hpp"

#include <nlohmann/json.hpp>

namespace ffmafix {
namespace {

using Json = nlohmann::ordered_json;

/// Rises only when a field goes away or changes its meaning.
constexpr int kFormatVersion = 1;

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

Json image_json(const ImageAudit& image, Rules rules) {
  Json kernels = Json::array();
  for (const KernelAudit& kernel : image.kernels) {
    kernels.push_back(
        {{"name", kernel.name}, {"ffma", kernel.counts.ffma}, {"dp4a", kernel.counts.dp4a}});
  }
  return {{"location", image.location},
          {"kind", name_of(image.kind)},
          {"architecture", text_or_null(image.architecture)},
          {"hidden", image.hidden},
          {"uninspected", text_or_null(image.uninspected)},
          {"finding", image.is_finding(rules)},
          {"kernels", std::move(kernels)}};
}

Json file_json(const FileAudit& file, Rules rules) {
  Json images = Json::array();
  Counts in_cubins;
  for (const ImageAudit& image : file.images) {
    images.push_back(image_json(image, rules));
    if (image.kind == ImageKind::cubin) in_cubins += image.total();
  }
  return {{"file", file.file},
          {"clean", file.is_clean(rules)},
          {"ffma", in_cubins.ffma},
          {"dp4a", in_cubins.dp4a},
          {"images", std::move(images)}};
}

}  // namespace

std::string to_json(const std::vector<FileAudit>& files, Rules rules) {
  Json json = {{"version", kFormatVersion}, {"files", Json::array()}};
  for (const FileAudit& file : files) json["files"].push_back(file_json(file, rules));
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace ffmafix
