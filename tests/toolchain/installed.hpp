#pragma once

#include "tests/wrapper/nvcc/driver/workspace.hpp"

namespace ffmafix::test {

inline Result<std::filesystem::path> tool(std::string_view name) {
  if (auto found = find_program(name)) return found;
  return fail("there is no " + std::string(name), "run toolchain/setup.sh");
}

/// The build, installed and then moved to PREFIX, whose bin/ leads PATH.
class Installed : public Workspace {
 protected:
  void SetUp() override {
    Workspace::SetUp();
    if (IsSkipped() || HasFailure()) return;
    const std::filesystem::path stock = *environment_["STOCK"];
    environment_["BUILD"] = build_path("");
    environment_["PREFIX"] = folder_ / "moved";
    environment_["SHARE"] = folder_ / "moved/share/ffmafix";
    environment_["FFMAFIX_NVCC"] = std::nullopt;
    environment_["PATH"] = join(std::vector<std::string>{folder_ / "moved/bin", stock.parent_path(),
                                                         process::variable("PATH")},
                                ":");
    ASSERT_TRUE(works(R"(cmake --install "$BUILD" --prefix "$PWD/first"; mv first moved
                         cp -r "$SHARE"/samples/* .)"));
  }
};

}  // namespace ffmafix::test
