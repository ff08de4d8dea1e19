#include "tests/support/rewriting/emulation.hpp"

#include "tests/support/must.hpp"
#include "tests/support/shared_launch.hpp"

namespace ffmafix::test {

emulator::Launch shared_kernel_launch(const std::string& kernel, unsigned blocks) {
  using namespace shared_launch;
  static const emulator::Argument in = buffer_of(input());
  return {.kernel = kernel,
          .grid = {blocks, 1, 1},
          .block = {kThreads, 1, 1},
          .arguments = {in, buffer_of(std::vector<float>(kFloats)), value_of(kCount)}};
}

emulator::Launch form_launch(ByteView triples_cubin, const Form& form, unsigned count) {
  constexpr unsigned kThreads = 256;
  emulator::Launch launch{
      .kernel = "draw_triples",
      .grid = {count / kThreads, 1, 1},
      .block = {kThreads, 1, 1},
      .arguments = {buffer_of(std::vector<float>(3 * count)), value_of(form.recipe)}};
  const emulator::Argument triples = must(emulator::emulate(triples_cubin, launch)).arguments[0];
  launch.kernel = form.kernel;
  launch.arguments = {triples, buffer_of(std::vector<float>(count)), value_of(1),
                      value_of(form.uniform)};
  return launch;
}

std::vector<float> emulated_output(ByteView cubin, const emulator::Launch& launch,
                                   emulator::Ffma ffma) {
  const emulator::Run run = must(emulator::emulate(cubin, launch, ffma));
  if (!run.hazards.empty()) {
    const auto& [function, offset, text] = run.hazards.front();
    throw std::runtime_error(
        describe({.cause = "hazard: " + text, .kernel = function, .offset = offset}));
  }
  return elements_of(run.arguments.at(1));
}

}  // namespace ffmafix::test
