#include "tests/support/rewriting/wrapped.hpp"

#include <nlohmann/json.hpp>

#include "rewriter/support/file.hpp"
#include "tests/support/command.hpp"
#include "tests/support/files.hpp"

namespace ffmafix::test {

Result<Translation> compile_wrapped(const Toolkit& toolkit, const Source& source,
                                    const Build& build) {
  const TemporaryFolder folder;
  std::vector<std::string> command = {build_path("bin/ffmafix-nvcc"),
                                      "--ffmafix-nvcc=" + toolkit.nvcc.string(),
                                      "--ffmafix-report=report.json",
                                      "-Wno-deprecated-gpu-targets",
                                      "-arch=" + build.target,
                                      "-cubin",
                                      folder.write(source.name + ".cu", source.text)};
  for (const auto& flags : {source.flags(), build.flags})
    command.insert(command.end(), flags.begin(), flags.end());
  FFMAFIX_CHECK(output_of({.words = command, .directory = folder.path()}));

  Translation translation;
  FFMAFIX_TRY(translation.cubin, read_file(folder / (source.name + ".cubin")));
  const auto report = nlohmann::json::parse(read_text(folder / "report.json"));
  for (const nlohmann::json& kernel : report.at("cubins").at(0).at("kernels")) {
    translation.report.kernels.push_back({.name = kernel.at("name"),
                                          .ffma_split = kernel.at("ffma_split"),
                                          .ffma_exact = kernel.at("ffma_exact"),
                                          .ffma_written = kernel.at("ffma_written"),
                                          .ffma_written_split = kernel.at("ffma_written_split"),
                                          .registers_before = kernel.at("registers_before"),
                                          .registers_after = kernel.at("registers_after")});
  }
  return translation;
}

}  // namespace ffmafix::test
