#pragma once

#include <span>

#include "tests/support/library_calls/arguments.hpp"

namespace ffmafix::test::library_calls {

/// What `safe` and `throttled` promise.
enum class Bound {
  stock_bits,
  stock_bits_if_precise,  ///< fast math approximates it, in ways that depend on the arguments
  ulps,                   ///< within 2 ulp of stock's worst error
  /// The same in ulp of at least 1. Stock's relative error has no bound near a zero, so it would
  /// excuse any fault.
  absolute,
};

struct Function {
  const char* call;  ///< CUDA, in which {0}, {1} and {2} stand for the arguments
  unsigned arity;
  unsigned weight;  ///< how often it is picked
  Bound bound;
  Domain domain;
  double (*reference)(double x, double y, double z);
};

/// Division, roots, remainders, and the FP32 math library's functions that hold an FFMA.
std::span<const Function> functions();

/// What those calls need declared.
extern const char* const kCallHelpers;

}  // namespace ffmafix::test::library_calls
