#include "rewriter/report/audit_json.hpp"

#include <nlohmann/json.hpp>

namespace ffmafix {
namespace {

using Json = nlohmann::ordered_json;

/// Rises only when a field goes away or changes its meaning.
constexpr int kFormatVersion = 1;

Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

void add_counts(Json& object, const RuleCounts& counts) {
  for (const RuleRow& row : all_rules()) object[std::string(row.name)] = counts[row.rule];
}

Json image_json(const ImageAudit& image) {
  Json kernels = Json::array();
  for (const KernelAudit& kernel : image.kernels) {
    kernels.push_back({{"name", kernel.name}});
    add_counts(kernels.back(), kernel.counts);
    kernels.back()["other_tensor"] = kernel.other_tensor;
  }
  return {{"location", image.location},
          {"kind", name_of(image.kind)},
          {"architecture", text_or_null(image.architecture)},
          {"hidden", image.hidden},
          {"uninspected", text_or_null(image.uninspected)},
          {"finding", image.is_finding()},
          {"ffma_kept", image.keeps_ffmas ? image.total()[Rule::ffma] : 0},
          {"kernels", std::move(kernels)}};
}

Json file_json(const FileAudit& file) {
  Json images = Json::array();
  RuleCounts in_cubins;
  for (const ImageAudit& image : file.images) {
    images.push_back(image_json(image));
    if (image.kind == ImageKind::cubin) in_cubins += image.total();
  }
  Json json = {{"file", file.file}, {"clean", file.is_clean()}};
  add_counts(json, in_cubins);
  json["images"] = std::move(images);
  return json;
}

}  // namespace

std::string to_json(const std::vector<FileAudit>& files) {
  Json json = {{"version", kFormatVersion}, {"files", Json::array()}};
  for (const FileAudit& file : files) json["files"].push_back(file_json(file));
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace ffmafix
