// Times each FP32 function of the math library on the installed GPU: `safe` over stock, in one run.

#include <algorithm>

#include <fmt/core.h>

#include "tests/gpu/harness/driver.hpp"
#include "tests/gpu/harness/isolation.hpp"
#include "tests/gpu/harness/machine.hpp"
#include "tests/support/compile.hpp"
#include "tests/support/must.hpp"
#include "tests/support/rewriting/rewriting.hpp"
#include "tests/support/text.hpp"

namespace ffmafix::test {
namespace {

struct Call {
  std::string name, expression;
};

std::vector<Call> timed_calls() {
  std::vector<Call> calls = {{"division", "y / x"},
                             {"reciprocal", "1.0f / x"},
                             {"silu", "x / (1.0f + expf(-x))"},
                             {"gelu", "0.5f * x * (1.0f + erff(x * 0.70710678f))"},
                             {"acoshf", "acoshf(y)"},
                             {"norm3df", "norm3df(x, y, 0.5f)"},
                             {"rnorm3df", "rnorm3df(x, y, 0.5f)"},
                             {"jnf", "jnf(2, y)"},
                             {"ynf", "ynf(2, y)"}};
  for (const std::string& name :
       words_of("sqrt cbrt rcbrt exp exp10 expm1 log log2 log10 log1p sin cos tan sinpi cospi asin "
                "acos atan sinh cosh tanh asinh atanh erf erfc erfcx erfinv erfcinv normcdf "
                "normcdfinv tgamma lgamma j0 j1 y0 y1 cyl_bessel_i0 cyl_bessel_i1")) {
    calls.push_back({name + "f", name + "f(x)"});
  }
  for (const std::string& name : words_of("pow atan2 hypot rhypot fmod remainder"))
    calls.push_back({name + "f", name + "f(y, x)"});
  return calls;
}

/// Each kernel sums its call over 256 points, with x within (0, 1) and y within (1, 3).
Source source_of(const std::vector<Call>& calls) {
  Source source{.name = "timed_calls"};
  for (const auto& [name, expression] : calls) {
    source.text += fmt::format(
        "extern \"C\" __global__ void time_{}(float* out, int n) {{\n"
        "  float x = 0.05f + threadIdx.x * 0x1p-12f, y = 1.5f + x, total = 0;\n"
        "#pragma unroll 4\n"
        "  for (int k = 0; k < n; ++k, x += 0x1.9p-9f, y += 0x1.1p-8f) total += {};\n"
        "  out[blockIdx.x * blockDim.x + threadIdx.x] = total;\n}}\n",
        name, expression);
  }
  return source;
}

/// Median milliseconds. The versions take turns, so that a change of clock speed hits both alike.
std::array<float, 2> measure(const std::vector<gpu::Module>& versions, const std::string& kernel) {
  constexpr int kRounds = 11, kPoints = 256;
  constexpr gpu::Shape kShape{4224, 256};
  const gpu::Buffer out(sizeof(float) * kShape.blocks * kShape.threads);
  std::array<std::array<float, kRounds>, 2> samples{};
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t v = 0; v < versions.size(); ++v) {
      const auto launch = [&] { versions[v].launch(kernel, kShape, out.address(), kPoints); };
      launch();  // keeps the GPU busy while the timed launch is enqueued
      samples[v][round] = gpu::milliseconds_of(launch);
    }
  }
  for (auto& times : samples) std::ranges::sort(times);
  return {samples[0][kRounds / 2], samples[1][kRounds / 2]};
}

bool time_library() {
  const Toolkit toolkit = must(toolkit_or_cache(ToolkitChoice::user));
  const std::string target = must(compile_target());
  const std::vector<Call> calls = timed_calls();
  const Bytes stock = must(compile_cubin(toolkit, source_of(calls), {target}));
  const Bytes safe = rewritten(stock, Mode::safe);
  if (!gpu_target()) return true;

  std::vector<gpu::Module> versions;
  const auto results = run_isolated(calls.size(), std::chrono::seconds(30), [&](std::size_t i) {
    for (const Bytes* cubin : {&stock, &safe}) {
      if (versions.size() < 2) versions.emplace_back(*cubin);
    }
    return to_text(measure(versions, "time_" + calls[i].name));
  });
  fmt::print("CUDA {}, {}\n{:<16}{:>10}{:>14}\n", toolkit.release, target, "function", "stock, ms",
             "safe / stock");
  for (std::size_t i = 0; i < calls.size(); ++i) {
    if (!results[i]) {
      fmt::print("{:<16}FAILED: {}\n", calls[i].name, results[i].error().cause);
      continue;
    }
    const auto [before, after] = from_text<std::array<float, 2>>(*results[i]);
    fmt::print("{:<16}{:>10.3f}{:>14.2f}\n", calls[i].name, before, after / before);
  }
  return std::ranges::all_of(results, [](const auto& result) { return result.has_value(); });
}

}  // namespace
}  // namespace ffmafix::test

int main() try {
  return ffmafix::test::time_library() ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "math_benchmark: %s\n", error.what());
  return 1;
}
