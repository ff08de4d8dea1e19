#include "rewriter/container/format.hpp"
#include "tests/support/vendor.hpp"
#include "tests/wrapper/nvcc/driver/workspace.hpp"

namespace ffmafix::test {
namespace {

/// The rows in which 12.x plans differently or has other defaults.
constexpr std::string_view kRowsForOlderToolkit[] = {
    "link",        "deps-with-compile",    "ptx-only-target", "ptx-only-device-link", "ptx-input",
    "cubin-input", "default-architecture", "queries",         "same-name-long-link",  "keep"};

/// Rows with a fatbinary step, a device link and an input of each kind.
constexpr std::string_view kRowsForNewestToolkit[] = {"deps-with-compile", "ptx-only-device-link",
                                                      "cubin-input"};

struct Row {
  std::string_view toolkit;
  Result<Toolkit> (*find_toolkit)();
  std::string name;
  std::string command;
};

std::ostream& operator<<(std::ostream& stream, const Row& row) {
  std::string name = row.name;
  std::ranges::replace(name, '-', '_');
  return stream << row.toolkit << '_' << name;
}

/// Every row with the user's toolkit; with the others a sample, or all in a full sweep.
std::vector<Row> rows() {
  std::vector<Row> all;
  const std::string table = read_text(repository_path("tests/command-lines/cases.tsv"));
  for (const std::string& line : ffmafix::split(trim(table), '\n')) {
    const std::vector<std::string> fields = ffmafix::split(line, '\t');
    all.push_back({"user", default_toolkit, fields.at(0), fields.at(1)});
    if (full_sweep() || std::ranges::count(kRowsForOlderToolkit, fields[0]) != 0) {
      all.push_back({"older", older_toolkit, fields[0], fields[1]});
    }
    if (full_sweep() || std::ranges::count(kRowsForNewestToolkit, fields[0]) != 0) {
      all.push_back({"newest", newest_toolkit, fields[0], fields[1]});
    }
  }
  return all;
}

class CommandLine : public Workspace, public testing::WithParamInterface<Row> {
 protected:
  void SetUp() override {
    FFMAFIX_NEED(const Toolkit toolkit, GetParam().find_toolkit());
    use(toolkit);
  }
};

TEST_P(CommandLine, PassesAndLeavesNeitherFfmaNorEmbeddedPtx) {
  ASSERT_TRUE(works("sh -xc " + process::quote(GetParam().command)));
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder_.path())) {
    const std::string file = entry.path();
    if (!entry.is_regular_file() || file.ends_with(".orig.cubin")) continue;
    const container::Format format = container::format_of(as_bytes(text_of(file)));
    if (format == container::Format::foreign || format == container::Format::ptx) continue;
    const std::string images = contents(file);
    EXPECT_FALSE(contains(images, "FFMA") || contains(images, "compute_"))
        << file << ": " << images;
  }
}

INSTANTIATE_TEST_SUITE_P(, CommandLine, testing::ValuesIn(rows()),
                         testing::PrintToStringParamName());

}  // namespace
}  // namespace ffmafix::test
