#include "tests/support/rewriting/written_fma_cases.hpp"

#include <cmath>
#include <random>

#include <fmt/core.h>

#include "tests/support/files.hpp"
#include "tests/support/must.hpp"
#include "tests/support/rewriting/emulation.hpp"

namespace ffmafix::test {
namespace {

struct SingleResult {
  std::string name;
  float right;
};

std::vector<SingleResult> single_results() {
  return {{"twoprod_arrays", 0x1p-24F},
          {"discriminant", 0x1p-24F},
          {"dequantise", 3 * 0.1F},
          {"magic_param", 1},
          {"overflow", std::fma(2e38F, 2.0F, -3e38F)}};
}

std::string wrong_product_errors(ByteView cubin, const Launcher& run) {
  constexpr std::size_t kLanes = 32;
  constexpr int kRounds = 4;
  std::mt19937 random(13);
  std::vector<float> factors(2 * kLanes * kRounds), errors;
  for (float& factor : factors) factor = 1 + float(random() >> 9) * 0x1p-23F;
  for (std::size_t i = 0; i < factors.size(); i += 2) {
    const double product = double(factors[i]) * factors[i + 1];
    errors.push_back(float(product - float(product)));
  }

  emulator::Launch launch{
      .kernel = "store_products",
      .block = {kLanes, 1, 1},
      .arguments = {buffer_of(factors), buffer_of(std::vector<float>(2 * kLanes)),
                    value_of(kRounds)}};
  std::string wrong;
  const auto expect = [&](const std::string& kernel, const auto& error_in_lane) {
    launch.kernel = kernel;
    const std::vector<float> out = elements_of(run(cubin, launch).at(1));
    bool is_right = true;
    for (std::size_t lane = 0; lane < kLanes; ++lane) is_right &= out[lane] == error_in_lane(lane);
    if (!is_right) wrong += kernel + ' ';
  };
  const auto own = [&](std::size_t lane) { return errors[lane]; };
  expect("across_memory", own);
  expect("across_shared_memory", [&](std::size_t lane) { return errors[kLanes - 1 - lane]; });
  expect("across_shuffle", [&](std::size_t lane) { return errors[lane ^ 1]; });
  expect("across_call", own);
  expect("across_loop", [&](std::size_t lane) {
    return errors[lane] + errors[kLanes + lane] + errors[2 * kLanes + lane];
  });
  launch.kernel = "store_products";
  launch.arguments = run(cubin, launch);
  expect("across_kernels", own);
  return wrong;
}

}  // namespace

Source written_fma_source() {
  Source source{"written_fmas", fault_source("product_errors").text};
  for (const auto& [name, right] : single_results())
    source.text += fmt::format("#define k {}\n{}#undef k\n", name, fault_source(name).text);
  return source;
}

std::string wrong_written_fmas(ByteView cubin, const Launcher& run) {
  std::string wrong;
  for (const auto& [name, right] : single_results()) {
    emulator::Launch launch =
        must(emulator::read_launch(read_text(repository_path("tests/faults/" + name + ".json"))));
    launch.kernel = name;
    if (elements_of(run(cubin, launch).at(0)).at(0) != right) wrong += name + ' ';
  }
  return wrong + wrong_product_errors(cubin, run);
}

}  // namespace ffmafix::test
