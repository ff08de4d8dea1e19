#pragma once

#include "rewriter/emulator/emulator.hpp"
#include "tests/support/rewriting/ffma_forms.hpp"

namespace ffmafix::test {

template <class T>
emulator::Argument buffer_of(const std::vector<T>& values) {
  const auto* first = reinterpret_cast<const std::uint8_t*>(values.data());
  return {.is_buffer = true, .data = Bytes(first, first + values.size() * sizeof(T))};
}

template <class T>
emulator::Argument value_of(T value) {
  emulator::Argument argument;
  append(argument.data, value);
  return argument;
}

template <class T = float>
std::vector<T> elements_of(const emulator::Argument& buffer) {
  std::vector<T> values(buffer.data.size() / sizeof(T));
  std::memcpy(values.data(), buffer.data.data(), values.size() * sizeof(T));
  return values;
}

/// The first `blocks` of the launch that tests/kernels/README.md describes.
emulator::Launch shared_kernel_launch(const std::string& kernel, unsigned blocks);

/// `count` operand triples, drawn by the cubin of tests/gpu/kernels/triples.cu, as the
/// input of a form's kernel.
emulator::Launch form_launch(ByteView triples_cubin, const Form& form, unsigned count);

/// The second argument after a launch. The test fails on an error or a hazard.
std::vector<float> emulated_output(ByteView cubin, const emulator::Launch& launch,
                                   emulator::Ffma ffma = emulator::Ffma::sound);

}  // namespace ffmafix::test
