#include "tests/gpu/math_functions.hpp"

#include <fmt/core.h>

#include "tests/support/files.hpp"
#include "tests/support/text.hpp"

namespace ffmafix::test {
namespace {

/// Functions that are called alike. In the patterns, `{0}` is a name from the list.
struct Family {
  const char* names;
  const char* label;
  const char* expression;
  const char* reference;
  Draw draw = Draw::every_float;
  Promise promise = Promise::close;
};

using enum Draw;
using enum Promise;

constexpr const char* kRoundings = "rn rd ru rz";

constexpr Family kFamilies[] = {
    {"divide", "{0}", "x / y", "x / y", related, same_bits},
    {"reciprocal", "{0}", "1.0f / x", "1 / x", every_float, same_bits},
    {"sqrt", "{0}f", "sqrtf(x)", "sqrt(x)", every_float, same_bits},
    {"fmod remainder", "{0}f", "{0}f(x, y)", "{0}(x, y)", related, same_bits},
    {"remquof", "{0}", "remainder_and_quotient(x, y)", "", related, same_bits},
    {kRoundings, "fdiv_{0}", "__fdiv_{0}(x, y)", "", related, same_bits},
    {kRoundings, "frcp_{0}", "__frcp_{0}(x)", "", every_float, same_bits},
    {kRoundings, "fsqrt_{0}", "__fsqrt_{0}(x)", "", every_float, same_bits},
    {"frsqrt_rn", "{0}", "__frsqrt_rn(x)", "", every_float, same_bits},
    {"rd ru rz", "fmaf_{0}", "__fmaf_{0}(x, y, z)", "", related, same_bits},
    // In SASS a lone fmaf is a contraction like any other.
    {"fmaf", "{0}", "fmaf(x, y, z)", "", related, nothing},

    // A constant argument lets the compiler fold away the instructions that mark an idiom.
    {"3 10 1000001", "divide_by_{0}", "x / {0}.0f", "x / {0}", every_float, same_bits},
    {"7", "divide_{0}_by", "{0}.0f / x", "{0} / x", every_float, same_bits},
    {"fmod remainder", "{0}f_by_2pi", "{0}f(x, 6.2831855f)", "", every_float, same_bits},
    {"fmod remainder", "{0}f_by_1", "{0}f(x, 1.0f)", "", every_float, same_bits},
    {"pow", "powf_of_2_5", "powf(2.5f, x)", "pow(2.5, x)"},
    {"pow", "powf_to_2_5", "powf(x, 2.5f)", "pow(x, 2.5)"},
    {"atan2 hypot", "{0}f_with_3", "{0}f(x, 3.0f)", "{0}(x, 3.0)"},

    {"acos acosh asin asinh atan atanh cbrt cos cosh cospi cyl_bessel_i0 cyl_bessel_i1 erf erfc "
     "erfcinv erfcx erfinv exp exp10 exp2 expm1 j0 j1 lgamma log log10 log1p log2 logb normcdf "
     "normcdfinv rcbrt rsqrt sin sinh sinpi tan tanh tgamma y0 y1 "
     "ceil fabs floor nearbyint rint round trunc",
     "{0}f", "{0}f(x)", "{0}(x)"},
    {"atan2 hypot rhypot copysign fdim fmax fmin", "{0}f", "{0}f(x, y)", "{0}(x, y)", related},
    {"pow", "powf", "powf(x, y)", "pow(x, y)", power},
    {"norm3d rnorm3d", "{0}f", "{0}f(x, y, z)", "{0}(x, y, z)", related},
    {"norm4d rnorm4d", "{0}f", "{0}f(x, y, z, w)", "{0}(x, y, z, w)", related},
    {"norm rnorm", "{0}f", "{0}f(4, Array{{x, y, z, w}}.values)", "{0}4d(x, y, z, w)", related},
    {"jn yn", "{0}f", "{0}f(int(y), x)", "{0}(int(y), x)", with_order},
    {"ldexp scalbn scalbln", "{0}f", "{0}f(x, int(y))", "{0}(x, int(y))", with_exponent},
    {"sin", "sincosf_{0}", "sine_and_cosine(x).x", "{0}(x)"},
    {"cos", "sincosf_{0}", "sine_and_cosine(x).y", "{0}(x)"},
    {"sin", "sincospif_{0}", "sine_and_cosine_pi(x).x", "{0}pi(x)"},
    {"cos", "sincospif_{0}", "sine_and_cosine_pi(x).y", "{0}pi(x)"},
    {"nextafterf fdividef __fdividef", "{0}", "{0}(x, y)", "", related, same_bits},
    {"frexpf", "{0}", "fraction_and_exponent(x)", "", every_float, same_bits},
    {"modff", "{0}", "fraction_and_whole(x)", "", every_float, same_bits},
    {"ilogbf lrintf llrintf lroundf llroundf", "{0}", "fold(0ULL + {0}(x))", "", every_float,
     same_bits},
    {"cos exp exp10 log log10 log2 sin tan", "__{0}f", "__{0}f(x)", "{0}(x)"},
    {"pow", "__powf", "__powf(x, y)", "pow(x, y)", power},

    {"unsigned int", "divide_{0}", "fold(0ULL + {0}(u32(x)) / {0}(u32(y) >> u32(z) % 32 | 1))", "",
     related, same_bits},
    {"unsigned int", "modulo_{0}", "fold(0ULL + {0}(u32(x)) % {0}(u32(y) >> u32(z) % 32 | 1))", "",
     related, same_bits},
    {"short char", "divide_{0}", "fold(0ULL + {0}(u32(x)) / {0}(u32(y) | 1))", "", related,
     same_bits},
    {"size_t long", "divide_{0}", "fold(0ULL + {0}(u64(x, z)) / {0}(u64(y, w) >> u32(z) % 64 | 1))",
     "", related, same_bits},
    {"size_t long", "modulo_{0}", "fold(0ULL + {0}(u64(x, z)) % {0}(u64(y, w) >> u32(z) % 64 | 1))",
     "", related, same_bits},
    {"raw wide", "fp64_divide_{0}", "fold({0}(x, z) / {0}(y, w))", "", related, same_bits},
    {kRoundings, "ddiv_{0}", "fold(__ddiv_{0}(raw(x, z), raw(y, w)))", "", related, same_bits},
    {"__drcp_rn sqrt rsqrt cbrt rcbrt log", "fp64_raw_{0}", "fold({0}(raw(x, z)))", "", related,
     same_bits},
    {"acos acosh asin asinh atan atanh cbrt cos cosh cospi cyl_bessel_i0 cyl_bessel_i1 erf erfc "
     "erfcinv erfcx erfinv exp exp10 exp2 expm1 j0 j1 lgamma log log10 log1p log2 normcdf "
     "normcdfinv rcbrt sin sinh sinpi tan tanh tgamma y0 y1",
     "fp64_{0}", "fold({0}(wide(x, z)))", "", related, same_bits},
    {"atan2 hypot rhypot fmod remainder", "fp64_{0}", "fold({0}(wide(x, z), wide(y, w)))", "",
     related, same_bits},
    {"pow", "fp64_{0}", "fold(pow(wide(x, z), double(y)))", "", power, same_bits},
};

std::string filled(const char* pattern, const std::string& name) {
  return fmt::format(fmt::runtime(pattern), name);
}

}  // namespace

std::vector<MathFunction> math_functions() {
  std::vector<MathFunction> functions;
  for (const Family& family : kFamilies) {
    for (const std::string& name : words_of(family.names)) {
      functions.push_back({filled(family.label, name), filled(family.expression, name),
                           filled(family.reference, name), family.draw, family.promise});
    }
  }
  return functions;
}

Source math_subjects(const std::vector<MathFunction>& functions) {
  constexpr const char* kNeighbours[] = {"expf(x)", "logf(x)", "tanhf(sum + x)", "x * x + sum"};
  Source source = read_source(repository_path("tests/gpu/kernels/math_subjects.cu"));
  for (std::size_t i = 0; i < functions.size(); ++i) {
    source.text += fmt::format("SUBJECT({}, {}, {})\n", functions[i].name,
                               kNeighbours[i % std::size(kNeighbours)], functions[i].expression);
  }
  return source;
}

Source math_judges(const std::vector<MathFunction>& functions) {
  Source source = read_source(repository_path("tests/gpu/kernels/math_judges.cu"));
  for (const MathFunction& function : functions) {
    if (function.reference.empty()) continue;
    source.text += fmt::format("REFERENCE({}, {}, {})\n", function.name,
                               function.draw != Draw::every_float, function.reference);
  }
  return source;
}

}  // namespace ffmafix::test
