#pragma once

#include <gmock/gmock.h>

#include "rewriter/support/file.hpp"
#include "rewriter/translate.hpp"
#include "tests/support/command.hpp"
#include "tests/support/containers/containers.hpp"
#include "tests/support/files.hpp"
#include "tests/support/must.hpp"
#include "tests/support/skip.hpp"

namespace ffmafix::test {

/// A machine with the stand-in driver, one sm_80 card and an empty cache. Its folder holds
/// k.cubin for sm_80, k.ptx, and k.fatbin with both of them and cubins for sm_75 and sm_86.
class Rig : public testing::Test {
 protected:
  using Words = std::vector<std::string>;

  void SetUp() override {
    FFMAFIX_NEED(toolkit, default_toolkit());
    set_devices("80");
    for (const unsigned sm : {75, 80, 86}) {
      folder.write("sm_" + std::to_string(sm) + ".linked", as_text(cubin(sm)));
    }
    folder.write("k.cubin", as_text(cubin(80)));
    folder.write("k.ptx", sample_ptx(toolkit, 75));
    folder.write("k.fatbin", as_text(sample_fatbin(toolkit, {.cubins = {75, 80, 86}, .ptx = 75})));
    environment = {{"LD_LIBRARY_PATH", program("")}, {"XDG_CACHE_HOME", folder / "caches"}};
  }

  static std::string program(const std::string& name) {
    return build_path("tests/stand-in") / name;
  }
  static std::string library() { return build_path("lib/libffmafix_preload.so"); }
  std::filesystem::path cache() const { return folder / "caches/ffmafix"; }
  void set_devices(std::string_view architectures) { folder.write("devices", architectures); }

  Bytes cubin(unsigned sm) const { return sample_cubin(toolkit, sm); }
  Bytes rewritten(unsigned sm, const Policy& policy = {}) const {
    Translation translation = must(translate(cubin(sm), policy));
    EXPECT_EQ(translation.report.outcome, Outcome::rewritten);
    return translation.cubin;
  }

  process::Finished start(const Words& words) const {
    std::filesystem::create_directory(folder / "loaded");
    return run({words, environment, folder.path()});
  }

  /// `ffmafix run OPTIONS -- load_client WORDS`
  process::Finished run_client(const Words& words, Words options = {}) const {
    options.insert(options.begin(), {build_path("bin/ffmafix"), "run"});
    options.insert(options.end(), {"--", program("load_client")});
    options.insert(options.end(), words.begin(), words.end());
    return start(options);
  }

  /// The images that reached the driver since the last call.
  std::vector<Bytes> take_loaded() const {
    std::vector<Bytes> images;
    for (const auto& entry : std::filesystem::directory_iterator(folder / "loaded")) {
      images.push_back(must(read_file(entry)));
    }
    std::filesystem::remove_all(folder / "loaded");
    return images;
  }

  /// What the driver gets for one load, which must succeed in silence.
  Bytes load(const std::string& call, const std::string& file, const Words& options = {},
             const std::string& route = "dlsym") const {
    const process::Finished finished = run_client({route, call, file}, options);
    EXPECT_EQ(finished.out + finished.err, "0\n");
    return take_loaded().at(0);
  }

  Toolkit toolkit;
  TemporaryFolder folder;
  process::Environment environment;
};

}  // namespace ffmafix::test
