#include <exception>

#include "wrapper/nvcc/console.hpp"
#include "wrapper/nvcc/driver.hpp"
#include "wrapper/process/start_up.hpp"

int main(int argc, char** argv) {
  using namespace ffmafix;
  process::make_writes_safe();
  try {
    Result<int> code = nvcc::drive({argv + 1, argv + argc});
    if (code == 0 && std::ferror(stdout) != 0) code = fail("cannot write to standard output");
    if (code) return *code;
    nvcc::print_problem("error", code.error());
  } catch (const std::exception& exception) {
    // The standard library throws when memory runs out or a file vanishes under it.
    nvcc::print_problem("error", {exception.what()});
  }
  return nvcc::kFatal;
}
