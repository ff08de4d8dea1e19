#pragma once

#include <string>
#include <vector>

#include "tests/support/compile.hpp"
#include "tests/support/library_calls/functions.hpp"

namespace ffmafix::test::library_calls {

inline constexpr unsigned kLanes = 32;

using Parameters = std::array<float, 128>;

/// One call by one thread, as a kernel stores it.
struct Record {
  Arguments arguments;
  float result;
};

/// Every kernel is `(const float* in, Record* out, Parameters p, const float* in_twin, Parameters
/// p_twin)`, in blocks of one warp. The twins get the same values as the originals.
struct Launch {
  std::string kernel;
  unsigned blocks = 1;
  std::vector<float> in;
  Parameters parameters{};
  std::size_t records = 0;
};

/// A call in the source.
struct Site {
  std::size_t function;  ///< in `functions()`
  std::size_t first_record, records;
  std::string statement;
};

struct Kernel {
  Launch launch;
  std::vector<Site> sites;
};

struct Program {
  Source source;
  std::vector<Kernel> kernels;
};

/// Kernels with `calls` call sites in all, which feed each other and take their other arguments
/// from every kind of place, under branches and in loops.
///
/// A second use of an argument would change how it is compiled. So what is recorded is its twin,
/// computed in the same way from the twin inputs, unless a rewrite may change its bits.
Program generate(unsigned seed, unsigned calls);

/// The kernel `alone`. Block b calls function `in[b]` on the arguments in its records, which follow
/// `parameters[0]` such numbers in `in`.
Source each_function_alone();

}  // namespace ffmafix::test::library_calls
