#include "rewriter/report/rewrite_json.hpp"

#include <nlohmann/json.hpp>

#include "rewriter/policy/settings.hpp"
#include "rewriter/support/version.hpp"

namespace ffmafix {
namespace {

using Json = nlohmann::ordered_json;

/// Rises only when a field goes away or changes its meaning.
constexpr int kReportVersion = 1;

std::string_view name_of(Outcome outcome) {
  switch (outcome) {
    case Outcome::rewritten: return "rewritten";
    case Outcome::unchanged: return "unchanged";
    case Outcome::passed: return "passed";
  }
  return {};
}

template <class Item>
Json array_of(const std::vector<Item>& items, Json (*convert)(const Item&)) {
  Json array = Json::array();
  for (const Item& item : items) array.push_back(convert(item));
  return array;
}

Json sensitive_json(const SensitiveFfma& ffma) {
  return {{"offset", ffma.offset}, {"reason", ffma.reason}, {"cheap", ffma.cheap}};
}

Json kernel_json(const KernelReport& kernel) {
  Json json = {{"name", kernel.name}};
  for (const RuleRow& row : all_rules()) {
    const std::string name(row.name);
    json[name + "_found"] = kernel.found[row.rule];
    if (row.rule == Rule::ffma) {
      json["ffma_split"] = kernel.ffma_split;
      json["ffma_exact"] = kernel.ffma_exact;
      json["ffma_written"] = kernel.ffma_written;
      json["ffma_written_split"] = kernel.ffma_written_split;
    }
    json[name + "_left"] = kernel.left[row.rule];
  }
  json["other_tensor"] = kernel.other_tensor;
  json["registers_before"] = kernel.registers_before;
  json["registers_after"] = kernel.registers_after;
  json["code_bytes_before"] = kernel.code_bytes_before;
  json["code_bytes_after"] = kernel.code_bytes_after;
  json["spill_bytes"] = kernel.spill_bytes;
  json["sensitive"] = array_of(kernel.sensitive, sensitive_json);
  return json;
}

Json cubin_json(const ReportedCubin& cubin) {
  return {{"file", cubin.file},
          {"architecture", cubin.report.architecture},
          {"outcome", name_of(cubin.report.outcome)},
          {"kernels", array_of(cubin.report.kernels, kernel_json)}};
}

Json ptx_json(const ReportedPtx& ptx) {
  return {{"file", ptx.file}, {"architecture", ptx.architecture}};
}

}  // namespace

std::string to_json(const Report& report) {
  const Json json = {{"version", kReportVersion},
                     {"ffmafix", version()},
                     {"mode", name_of(report.policy.mode)},
                     {"rules", names_of(report.policy.rules)},
                     {"cubins", array_of(report.cubins, cubin_json)},
                     {"kept_ptx", array_of(report.kept_ptx, ptx_json)}};
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}

}  // namespace ffmafix
