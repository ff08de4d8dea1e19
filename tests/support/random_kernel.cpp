#include "tests/support/random_kernel.hpp"

#include <random>
#include <span>

#include <fmt/core.h>

namespace ffmafix::test {
namespace {

// A grammar. In a rule, `$` and a letter stand for a choice; see `Generator::choose`.
using Rules = std::span<const char* const>;

constexpr const char* kPrelude = R"(// flags: --jump-table-density=50
__constant__ float table[8] = {1.25f, -0.75f, 0.3f, 2.5f, -1.1f, 0.0f, 1e-3f, 7.0f};
#define BITS(x) __float_as_uint(x)
// Notes a value's bits, and keeps infinities and NaNs from spreading.
__device__ __forceinline__ float keep(float x, unsigned& hash) {
  hash = hash * 33 + BITS(x);
  return fabsf(x) < 1e9f ? x : __uint_as_float(0x3f800000 | hash >> 9);
}
)";

constexpr const char* kConstants[] = {"0.5f",        "2.0f",
                                      "-1.5f",       "0.1f",
                                      "3.0f",        "-0.7853982f",
                                      "1.0f",        "1.442695f",
                                      "12582912.0f", "1e-20f",
                                      "1e-39f",      "1e30f",
                                      "table[$d]",   "table[n / 2048 + $d / 2]",
                                      "float(n)"};

constexpr const char* kLeaves[] = {
    "$v", "$v", "$v", "$v", "$v", "-$v", "fabsf($v)", "$k", "in[(i * 3 + $d * 1000) % 65536]"};

constexpr const char* kExpressions[] = {"($e * $e + $e)",
                                        "($e * $l - $e)",
                                        "($l * $k + $e)",
                                        "($e * $l + $k)",
                                        "fmaf($e, $l, $l)",
                                        "($l * $l + $l * $l)",
                                        "($e + $l)",
                                        "($c ? $e : $l)",
                                        "fminf($e, $l)",
                                        "$l",
                                        "$l",
                                        "$m"};

constexpr const char* kMath[] = {"($e / $l)",
                                 "(1.0f / $e)",
                                 "sqrtf(fabsf($e))",
                                 "expf($l)",
                                 "logf(fabsf($e))",
                                 "sinf($e)",
                                 "cosf($l * 1e6f)",
                                 "tanhf($e)",
                                 "rsqrtf(fabsf($e))",
                                 "fmodf($e, $l)",
                                 "erff($l)",
                                 "powf(fabsf($l), $l)",
                                 "atan2f($l, $l)",
                                 "floorf($e)",
                                 "__saturatef(fmaf($e, $l, $l))",
                                 "__fmaf_rd($e, $l, $l)",
                                 "__fmaf_ru($l, $l, $e)",
                                 "__fmaf_rz($l, $e, $l)",
                                 "__expf($e)",
                                 "float(double($e) * $l + 0.1)",
                                 "float(double($l) / $l)",
                                 "float(hash % (BITS($v) >> 20 | 1))"};

constexpr const char* kConditions[] = {"$v < $v",       "$e > $l",    "(BITS($v) >> $d & 8) != 0",
                                       "(i & 32) != 0", "i % 3 == 0", "n > $d * 2000"};

constexpr const char* kAssignments[] = {"$v = keep($e, hash);",
                                        "$v = keep($e, hash);",
                                        "$v = keep($e, hash);",
                                        "$v = keep($m, hash);",
                                        "$v += 0.25f * $v;",
                                        "$v += $v * in[i + $d * n];",
                                        "if ($c) $v = $v * 0.75f + $v;",
                                        "$f"};

constexpr const char* kCalls[] = {"$v = keep(f$n_$h($l, $l, in, n), hash);",
                                  "$v += 0.5f * keep(f$n_$h($e, $l, in, n), hash);"};

// NOLINTBEGIN(bugprone-suspicious-missing-comma): long rules take two lines.
constexpr const char* kStatements[] = {
    "$a",
    "$a",
    "$a $a",
    "if ($c) {\n$b}",
    "if ($c) {\n$b} else {\n$b}",
    "for (int k = 0; k < n / 2048; ++k) {\n$b}",
    "_Pragma(\"unroll 1\") for (int k = hash >> 5 & 3; k > 0; --k) {\n$b}",
    "for (int k = 0; k < 3; ++k) {\n$b if ($c) break;\n$a if ($c) continue;\n$a}",
    "switch (hash >> 7 & 7) {\ncase 0: $a break;\ncase 1: $a\ncase 2: $s break;\n"
    "case 3: $a break;\ncase 4: $a break;\ncase 6: $a break;\ndefault: $a\n}",
    "{ float cells[5] = {$l, $l, $l, $l, $l}; cells[hash % 5] = $e; $v = keep(cells[i % 5], hash); "
    "}"};

// Only where the whole block is together.
constexpr const char* kKernelStatements[] = {
    "$s",
    "$s",
    "$s",
    "$s",
    "$v = keep(__shfl_xor_sync(~0U, $e, 1 + $d) * $l + $l, hash);",
    "hash += __ballot_sync(~0U, $c);",
    "tile[threadIdx.x] = $e; __syncthreads();\n"
    "$v = keep(tile[threadIdx.x ^ 37] * $l + $l, hash); __syncthreads();",
    "out[i + (2 + $d % 6) * n] = $e;",
    "_Pragma(\"unroll 1\") for (int k = 0; k < n / 4096; ++k) {\n$w$a}"};

// NOLINTEND(bugprone-suspicious-missing-comma)

constexpr const char* kEndings[] = {"$s", "$s",
                                    "if ($c) { out[i] = $e; out[i + n] = hash >> 8; return; }\n$a"};

// The driver cannot size the stack for these, so they need a frame that is well within its default.
constexpr unsigned kMostVariablesInSmallFrame = 60;
constexpr const char* kUnboundedCalls[] = {
    "", "$v = keep(recurse$n($l, $l, BITS($v) >> 8 & 3), hash);",
    "{ float (*const pointers[])(float, float, const float*, int) = {f$n_0, f$n_1};\n"
    "$v = keep(pointers[hash >> 9 & 1]($l, $l, in, n), hash); }"};

struct Pressure {
  unsigned variables;
  const char* bounds;
};

constexpr Pressure kPressures[] = {{3, ""},
                                   {6, ""},
                                   {10, ""},
                                   {16, ""},
                                   {24, ""},
                                   {26, "__launch_bounds__(512, 2)"},
                                   {52, ""},
                                   {60, "__launch_bounds__(1024)"},
                                   {124, "__launch_bounds__(512)"},
                                   {254, "__launch_bounds__(128)"}};

class Generator {
 public:
  explicit Generator(unsigned seed) : seed_(seed), random_(seed) {}

  std::string file_part() {
    std::string text = expand(
        "__device__ __noinline__ float recurse$n(float v0, float v1, int depth) {\n"
        "return depth == 0 ? v0 * v1 + $j : recurse$n(v1 * $j + v0, v0, depth - 1) * v1 + "
        "v0;\n}\n");
    for (; helpers_ < 2; ++helpers_) text += helper();
    return text + kernel();
  }

 private:
  std::string helper() {
    variables_ = 3;
    return fmt::format("__device__ __noinline__ float f{}_{}", seed_, helpers_) +
           expand(
               "(float v0, float v1, const float* in, int n) {\n"
               "const int i = threadIdx.x; unsigned hash = BITS(v0) + i; float v2 = v0 * v1 + "
               "1.0f;\n"
               "$a\n$s\nreturn v0 * v1 + v2 + (hash >> 26);\n}\n");
  }

  std::string kernel() {
    const Pressure pressure = kPressures[below(std::size(kPressures))];
    variables_ = pressure.variables;
    std::string text = fmt::format(
        "extern \"C\" __global__ void {} {}(const float* in, float* out, int n) {{\n"
        "[[maybe_unused]] __shared__ float tile[128];\n"
        "const int i = blockIdx.x * blockDim.x + threadIdx.x; unsigned hash = i;\n",
        pressure.bounds, random_kernel_name(seed_));
    text += for_each_variable("float v{0} = in[i + {0} * 200] - 0.75f;\n");
    for (unsigned count = 3 + below(5); count > 0; --count) text += pick(kKernelStatements) + '\n';
    if (variables_ <= kMostVariablesInSmallFrame) text += pick(kUnboundedCalls);
    text += pick(kEndings) + "\nfloat sum = 0;\n";
    text += for_each_variable("sum = v{0} * 0.3f + sum; hash ^= BITS(v{0});\n");
    return text + "out[i] = sum;\nout[i + n] = __uint_as_float(hash);\n}\n";
  }

  /// In `pattern`, {0} is a variable's number and {1} that of the next.
  std::string for_each_variable(std::string_view pattern) const {
    std::string text;
    for (unsigned v = 0; v < variables_; ++v) {
      text += fmt::format(fmt::runtime(pattern), v, (v + 1) % variables_);
    }
    return text;
  }

  /// A rule from `rules`, or from `at_limit` once `depth` has reached `limit`.
  std::string nested(unsigned& depth, unsigned limit, Rules rules, Rules at_limit) {
    std::string text = pick(depth++ < limit ? rules : at_limit);
    --depth;
    return text;
  }

  std::string choose(char symbol) {
    switch (symbol) {
      case 'a': return pick(kAssignments);
      case 'b': return expand(below(2) == 0 ? "$s\n" : "$s\n$a\n");
      case 'c': return pick(kConditions);
      case 'd': return std::to_string(below(8));
      case 'e': return nested(expression_depth_, 2, kExpressions, kLeaves);
      case 'f': return pick(helpers_ > 0 ? Rules(kCalls) : Rules(kAssignments));
      case 'h': return std::to_string(below(helpers_));
      case 'j': return kConstants[below(6)];
      case 'k': return pick(kConstants);
      case 'l': return pick(kLeaves);
      case 'm': return pick(kMath);
      case 'n': return std::to_string(seed_);
      case 's': return nested(statement_depth_, helpers_ < 2 ? 1 : 2, kStatements, kAssignments);
      case 'v': return fmt::format("v{}", below(variables_));
      case 'w': return for_each_variable("v{0} += v{1} * table[k + 1];\n");
      default: throw std::logic_error(fmt::format("the grammar has no symbol {}", symbol));
    }
  }

  std::string expand(std::string_view rule) {
    std::string text;
    for (std::size_t at = 0; at < rule.size(); ++at) {
      text += rule[at] == '$' ? choose(rule[++at]) : std::string(1, rule[at]);
    }
    return text;
  }

  std::string pick(Rules rules) { return expand(rules[below(rules.size())]); }
  unsigned below(std::size_t bound) { return random_() % bound; }

  unsigned seed_;
  std::mt19937 random_;
  unsigned variables_ = 0, helpers_ = 0, expression_depth_ = 0, statement_depth_ = 0;
};

}  // namespace

Source random_kernels(unsigned first, unsigned count) {
  Source source{.name = random_kernel_name(first), .text = kPrelude};
  for (unsigned seed = first; seed < first + count; ++seed)
    source.text += Generator(seed).file_part();
  return source;
}

std::string random_kernel_name(unsigned seed) { return fmt::format("random_{}", seed); }

}  // namespace ffmafix::test
