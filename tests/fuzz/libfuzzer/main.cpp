// libFuzzer owns the command line, so FFMAFIX_FUZZ_TARGET names the reader.
#include <cstdio>
#include <cstdlib>

#include "tests/fuzz/libfuzzer/targets.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const char* const name = std::getenv("FFMAFIX_FUZZ_TARGET");
  static const auto target = ffmafix::fuzz::target_named(name == nullptr ? "" : name);
  if (target == nullptr) {
    std::fputs("FFMAFIX_FUZZ_TARGET names no reader\n", stderr);
    std::exit(2);
  }
  target({data, size});
  return 0;
}
