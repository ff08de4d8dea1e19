#include <unistd.h>

#include <charconv>
#include <cmath>

#include <fmt/core.h>

#include "rewriter/emulator/emulator.hpp"
#include "rewriter/files/device_code.hpp"
#include "rewriter/support/text.hpp"
#include "wrapper/cli/subcommands.hpp"

namespace ffmafix::cli {
namespace {

using emulator::Argument;
using emulator::Ffma;
using emulator::Launch;
using emulator::Run;

struct FoundKernel {
  Bytes cubin;
  std::string architecture;
};

template <class T>
Result<T> about(const std::string& path, Result<T> result) {
  if (!result) return in_file(result.error(), path);
  return result;
}

/// The first cubin with the kernel that the emulator can run, for `architecture` if that is given.
Result<FoundKernel> find_cubin_in(ByteView file, const std::string& kernel,
                                  const std::string& architecture) {
  FFMAFIX_TRY(const std::vector<Image> images, find_images(file));
  std::vector<std::string> others;
  for (const Image& image : images) {
    if (image.kind != ImageKind::cubin) continue;
    FFMAFIX_TRY(Bytes bytes, unpack(image.payload));
    FFMAFIX_TRY(const emulator::Contents contents, emulator::contents_of(bytes));
    const bool wanted =
        architecture.empty() ? contents.can_run : contents.architecture == architecture;
    for (const std::string& name : contents.kernels) {
      if (wanted && name == kernel) return FoundKernel{std::move(bytes), contents.architecture};
      if (others.size() < 8)
        others.push_back(fmt::format("{} ({})", printable(name), contents.architecture));
    }
  }
  return fail(fmt::format("it has no kernel \"{}\" for {}", printable(kernel),
                          architecture.empty() ? "sm_70 to sm_90" : printable(architecture)),
              others.empty()
                  ? "compile it to a cubin, not only to PTX"
                  : "use a mangled name and an --arch that it has: " + join(others, ", "));
}

Result<FoundKernel> find_cubin(const std::string& path, const std::string& kernel,
                               const std::string& architecture) {
  FFMAFIX_TRY(const MappedFile file, MappedFile::open(path));
  return about(path, find_cubin_in(file.bytes(), kernel, architecture));
}

void print_buffer(const Argument& buffer) {
  constexpr std::size_t kShown = 6;
  std::vector<std::string> values;
  for (std::size_t i = 0; i < std::min(kShown, buffer.count()); ++i)
    values.push_back(buffer.element_text(i));
  if (buffer.count() > kShown) values.push_back(fmt::format("... ({} values)", buffer.count()));
  fmt::print("  {} = {}\n", printable(buffer.name), join(values, " "));
}

void print_run(const std::string& path, const std::string& card, const Launch& launch,
               const Run& run) {
  for (const std::string& line : split(run.printed, '\n')) {
    if (!line.empty()) fmt::print("{}\n", printable(line));
  }
  for (const auto& [function, offset, text] : run.hazards) {
    fmt::print(
        "{}\n",
        describe({.cause = "hazard: " + text, .file = path, .kernel = function, .offset = offset}));
  }
  fmt::print("{} on {}: {}, {} FFMA, {}\n", printable(launch.kernel), card,
             counted(run.instructions, "instruction"), run.ffma,
             counted(run.hazards.size(), "hazard"));
  for (std::size_t i = 0; i < run.arguments.size(); ++i) {
    if (run.arguments[i].data != launch.arguments[i].data) print_buffer(run.arguments[i]);
  }
}

/// Prints what differs. With a tolerance of 0, the bits have to be equal.
bool agrees(const Argument& actual, const Argument& expected, double tolerance) {
  const std::size_t size = size_of(actual.type);
  std::size_t wrong = 0, first = 0;
  for (std::size_t i = 0; i < actual.count(); ++i) {
    if (std::memcmp(&actual.data[i * size], &expected.data[i * size], size) == 0) continue;
    const long double a = actual.element(i), e = expected.element(i);
    if (tolerance > 0 && std::isfinite(e) && std::abs(a - e) <= tolerance * std::abs(e)) continue;
    if (wrong++ == 0) first = i;
  }
  if (wrong == 0) return true;
  fmt::print("WRONG: {} of the {} values in {}; [{}] is {}, not {}\n", wrong, actual.count(),
             printable(actual.name), first, actual.element_text(first),
             expected.element_text(first));
  return false;
}

Result<double> read_tolerance(const std::string& text) {
  double tolerance = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), tolerance);
  if (text.empty() || (error == std::errc() && end == text.data() + text.size() && tolerance >= 0))
    return tolerance;
  return fail(fmt::format("\"{}\" is no tolerance", printable(text)), "give a number such as 1e-5");
}

Result<Launch> read_launch_file(const std::string& path) {
  FFMAFIX_TRY(const Bytes text, read_file(path));
  return about(path, emulator::read_launch(as_text(text)));
}

/// Prints the verdict.
bool agrees(const Run& run, const Run& reference, double tolerance) {
  bool right = true;
  for (std::size_t i = 0; i < run.arguments.size(); ++i) {
    right &= agrees(run.arguments[i], reference.arguments[i], tolerance);
  }
  if (right && tolerance > 0)
    fmt::print("right: every value is within {} of the reference\n", tolerance);
  if (right && tolerance == 0) fmt::print("right: every value has the bits of the reference\n");
  return right;
}

Status write_buffers(const std::string& path, const Run& run) {
  const std::string json = emulator::buffers_to_json(run.arguments);
  const ByteView bytes = as_bytes(json);
  const OutputFile file{path, {&bytes, 1}};
  return write_outputs({&file, 1});
}

Result<Exit> emulate(const Invocation& invocation) {
  const auto option = [&](std::string_view name) { return value_of(invocation.settings, name); };
  const std::string& path = invocation.operands[0];
  const bool defect = invocation.has("defect");
  const std::string output = output_path(option("output"));
  FFMAFIX_CHECK(check_json_replacement(output, {path, invocation.operands[1], option("against")}));
  FFMAFIX_TRY(const double tolerance, read_tolerance(option("tolerance")));
  FFMAFIX_TRY(const Launch launch, read_launch_file(invocation.operands[1]));
  FFMAFIX_TRY(const FoundKernel found, find_cubin(path, launch.kernel, option("arch")));

  // The reference goes first, so that the defect is not blamed for what would fail anyway.
  std::optional<Run> reference;
  if (defect || invocation.has("against")) {
    const std::string other = invocation.has("against") ? option("against") : path;
    FFMAFIX_TRY(const FoundKernel original, find_cubin(other, launch.kernel, found.architecture));
    FFMAFIX_TRY(reference, about(other, emulator::emulate(original.cubin, launch)));
  }
  const Result<Run> run =
      about(path, emulator::emulate(found.cubin, launch, defect ? Ffma::defective : Ffma::sound));
  if (!run && reference && run.error().offset) {
    fmt::print("WRONG: {}\n", describe(run.error()));
    return Exit::finding;
  }
  FFMAFIX_CHECK(run);
  if (invocation.has("output")) FFMAFIX_CHECK(write_buffers(output, *run));
  // With `-o -`, standard output holds the JSON alone.
  if (option("output") == "-") ::dup2(STDERR_FILENO, STDOUT_FILENO);
  print_run(path, found.architecture + (defect ? " with a defective FFMA" : ""), launch, *run);
  const bool right = !reference || agrees(*run, *reference, tolerance);
  return right && run->hazards.empty() ? Exit::success : Exit::finding;
}

}  // namespace

Subcommand emulate_subcommand() {
  return {
      .name = "emulate",
      .help = "Run a kernel on the CPU, with or without a defect in FFMA",
      .operands = {{"FILE", "a cubin, or any file that holds one"},
                   {"LAUNCH", "a JSON file with the kernel's name, grid, block and arguments"}},
      .options =
          {{"arch", "sm_NN", "which of the file's architectures to run; the first by default"},
           {"defect", "", "make FFMA give wrong results, and compare with a sound run"},
           {"against", "OTHER", "compare with a sound run of this file, such as the original"},
           {"tolerance", "X", "accept this relative difference; by default the bits must agree"},
           {"output", "OUT", "write the buffers as JSON; - is standard output"}},
      .run = emulate};
}

}  // namespace ffmafix::cli
