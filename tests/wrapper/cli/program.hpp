#pragma once

#include <gmock/gmock.h>

#include "tests/support/command.hpp"
#include "tests/support/containers/containers.hpp"
#include "tests/support/files.hpp"
#include "tests/support/must.hpp"
#include "tests/support/skip.hpp"

namespace ffmafix::test {

/// Runs `ffmafix` in a folder that holds k.cubin for sm_80.
class Program : public testing::Test {
 protected:
  void SetUp() override {
    FFMAFIX_NEED(toolkit, default_toolkit());
    FFMAFIX_NEED(cuobjdump, toolkit.tool("cuobjdump"));
    folder.write("k.cubin", as_text(sample_cubin(toolkit, 80)));
  }

  process::Finished ffmafix(std::vector<std::string> words) const {
    words.insert(words.begin(), build_path("bin/ffmafix"));
    return run({.words = words, .directory = folder.path()});
  }

  /// The output of a shell command that has to succeed. Its PATH has ours and the toolkit's.
  std::string shell(const std::string& text) const {
    process::Command command = process::shell(text);
    command.directory = folder.path();
    command.environment["PATH"] =
        build_path("bin").string() + ':' + toolkit.nvcc.parent_path().string() + ':' +
        cuobjdump.parent_path().string() + ':' + process::variable("PATH");
    return must(output_of(command));
  }

  /// Builds data.o, which holds the file among its ordinary data.
  void embed(const std::string& name) const {
    folder.write("data.s", ".section .rodata\n.incbin \"" + name + "\"\n.byte 0\n");
    shell("cc -c data.s");
  }

  Toolkit toolkit;
  std::filesystem::path cuobjdump;
  TemporaryFolder folder;
};

}  // namespace ffmafix::test
