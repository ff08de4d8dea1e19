#pragma once

#include <algorithm>

#include <gtest/gtest.h>

#include "rewriter/files/audit.hpp"
#include "rewriter/support/text.hpp"
#include "tests/support/command.hpp"
#include "tests/support/files.hpp"
#include "tests/support/must.hpp"
#include "tests/support/skip.hpp"
#include "tests/support/toolkit.hpp"

namespace ffmafix::test {

/// A copy of tests/command-lines in which a test acts as a user does: through a shell, where NVCC
/// is the wrapper and STOCK the nvcc behind it.
class Workspace : public testing::Test {
 protected:
  void SetUp() override {
    FFMAFIX_NEED(const Toolkit toolkit, default_toolkit());
    use(toolkit);
  }

  void use(const Toolkit& toolkit) {
    std::filesystem::copy(repository_path("tests/command-lines"), folder_.path());
    environment_ = {{"NVCC", build_path("bin/ffmafix-nvcc")},
                    {"STOCK", toolkit.nvcc},
                    {"FFMAFIX_NVCC", toolkit.nvcc}};
  }

  process::Finished sh(const std::string& script) const {
    process::Command command = process::shell("set -e\n" + script);
    command.environment = environment_;
    command.directory = folder_.path();
    command.input = "/dev/null";
    return test::run(command);
  }

  testing::AssertionResult works(const std::string& script) const {
    const process::Finished finished = sh("set -x\n" + script);
    if (finished.code == 0) return testing::AssertionSuccess();
    return testing::AssertionFailure() << finished.out << finished.err;
  }

  /// Whether a command fails with one message of ours, which holds `part`, and without `output`.
  testing::AssertionResult refuses(const std::string& command, std::string_view part,
                                   const std::string& output) const {
    const process::Finished finished = sh(command);
    const bool one_message = finished.err.rfind("ffmafix-nvcc: error: ") == 0;
    if (finished.code != 0 && one_message && contains(finished.err, part) && !exists(output)) {
      return testing::AssertionSuccess();
    }
    return testing::AssertionFailure() << "exit " << finished.code << ": " << finished.err;
  }

  bool exists(const std::string& file) const { return std::filesystem::exists(folder_ / file); }
  std::string text_of(const std::string& file) const { return read_text(folder_ / file); }

  /// The images that have code, sorted, as in "compute_80 sm_80:FFMA sm_90".
  std::string contents(const std::string& file) const {
    std::vector<std::string> images;
    for (const ImageAudit& image : must(audit_file(folder_ / file, {})).images) {
      const bool is_cubin = image.kind == ImageKind::cubin;
      if (is_cubin && image.kernels.empty() && image.uninspected.empty()) continue;
      images.push_back(image.architecture +
                       (is_cubin && image.total()[Rule::ffma] != 0 ? ":FFMA" : ""));
    }
    std::ranges::sort(images);
    images.erase(std::unique(images.begin(), images.end()), images.end());
    return join(images, " ");
  }

  TemporaryFolder folder_;
  process::Environment environment_;
};

}  // namespace ffmafix::test
