#include "tests/support/rewriting/matrix_forms.hpp"

#include <cmath>
#include <random>

#include <fmt/core.h>

#include "tests/support/files.hpp"
#include "tests/support/rewriting/emulation.hpp"

namespace ffmafix::test {
namespace {

constexpr unsigned kMatrixColumns = 8;

struct ElementType {
  std::string_view name;
  unsigned bits;
  int exponent_bits = 0;  ///< 0 for an integer
  unsigned ignored_bits = 0;

  int fraction_bits() const { return int(bits) - 1 - exponent_bits; }
  int bias() const { return (1 << (exponent_bits - 1)) - 1; }

  double value_of(std::uint32_t raw) const {
    if (name == "u8") return raw;
    if (exponent_bits == 0) return bits == 8 ? std::int8_t(raw) : std::int32_t(raw);
    raw = raw >> ignored_bits << ignored_bits;
    const int field = int(raw >> fraction_bits()) & (2 * bias() + 1);
    const double fraction = std::ldexp(raw & ((1U << fraction_bits()) - 1), -fraction_bits());
    const double magnitude = field > 2 * bias() ? (fraction == 0 ? HUGE_VAL : NAN)
                             : field == 0       ? std::ldexp(fraction, 1 - bias())
                                                : std::ldexp(1 + fraction, field - bias());
    return raw >> (bits - 1) != 0 ? -magnitude : magnitude;
  }
};

const ElementType& element_type(std::string_view name) {
  static constexpr ElementType kTypes[] = {{"s8", 8},      {"u8", 8},       {"s32", 32},
                                           {"f16", 16, 5}, {"bf16", 16, 8}, {"tf32", 32, 8, 13},
                                           {"f32", 32, 8}};
  return *std::ranges::find(kTypes, name, &ElementType::name);
}

/// A float's exponent lies within 3 of `scale`, which counts from the middle of its range.
std::uint32_t draw_element(std::mt19937& dice, const ElementType& type, Elements elements,
                           int scale) {
  const std::uint32_t raw = dice() >> (32 - type.bits);
  const bool is_extreme = elements == Elements::extreme;
  if (type.bits == 8) return raw;
  if (type.exponent_bits == 0)
    return (std::int32_t(raw) >> (is_extreme ? 15 : 8)) + (is_extreme ? 1U << 31 : 0);
  const std::uint32_t sign = raw >> (type.bits - 1) << (type.bits - 1);
  const int special = 2 * type.bias() + 1;
  const std::uint32_t infinity = sign | special << type.fraction_bits();
  if (is_extreme && dice() % 8 == 0) return sign;
  if (is_extreme && dice() % 256 == 0) return dice() % 2 == 0 ? infinity : infinity | raw;
  const int field = std::clamp(type.bias() + scale - 3 + int(dice() % 6), 0, special - 1);
  return sign | field << type.fraction_bits() | (raw & ((1U << type.fraction_bits()) - 1));
}

/// Reads elements one after the other.
class ElementReader {
 public:
  explicit ElementReader(ByteView bytes) : bytes_(bytes) {}

  std::vector<double> take(const ElementType& type, unsigned count) {
    std::vector<double> values(count);
    for (double& value : values) {
      std::uint32_t raw = 0;
      std::memcpy(&raw, bytes_.data(), type.bits / 8);
      bytes_ = bytes_.subspan(type.bits / 8);
      value = type.value_of(raw);
    }
    return values;
  }

 private:
  ByteView bytes_;
};

/// `size` is the sum of the finite terms' magnitudes.
bool is_right_sum(const MatrixForm& form, double exact, double size, double actual) {
  const ElementType& type = element_type(form.sums);
  if (type.exponent_bits == 0) {
    return actual == (form.saturates ? std::clamp<double>(exact, INT32_MIN, INT32_MAX)
                                     : std::int32_t(std::int64_t(exact)));
  }
  const double unit = std::ldexp(1.0, -type.fraction_bits());
  // A partial sum may overflow, and then meet an infinity of the other sign.
  const bool may_overflow = size >= std::ldexp(2 - unit, type.bias());
  if (std::isnan(exact)) return std::isnan(actual);
  if (std::isinf(exact)) return actual == exact || (may_overflow && std::isnan(actual));
  if (!std::isfinite(actual)) return may_overflow;
  const double relative = type.bits == 16 ? unit : (form.depth + 1) * unit;
  return std::abs(actual - exact) <= relative * size + 4 * std::ldexp(unit, 1 - type.bias());
}

std::string register_list(std::string_view name, unsigned count) {
  std::string list;
  for (unsigned i = 0; i < count; ++i) list += fmt::format("{}{}{}", i == 0 ? "" : ",", name, i);
  return list;
}

std::string matrix_kernel(const MatrixForm& form) {
  const unsigned row_words = form.depth * element_type(form.a).bits / 32;
  const unsigned sum_words = element_type(form.sums).bits / 16;
  const std::string sums = register_list("c", form.rows / 8 * sum_words);
  return fmt::format(
      "#if __CUDA_ARCH__ >= {}\n"
      "MATRIX_KERNEL({}, {}, {}, {}, \"m{}n8k{}.row.col{}.{}.{}.{}.{} {{{}}}, {{{}}}, {{{}}}, "
      "{{{}}}\")\n#endif\n",
      form.exists_on("sm_75") ? 750 : 800, form.kernel(), form.rows, row_words, sum_words,
      form.rows, form.depth, form.saturates ? ".satfinite" : "", form.sums, form.a, form.b,
      form.sums, sums, register_list("a", form.rows * row_words / 32),
      register_list("b", row_words / 4), sums);
}

// The fragments are as the PTX manual lays them out. A lane has SUM_WORDS words of a row of C.
constexpr const char* kMatrixKernelMacro = R"cuda(
#define MATRIX_KERNEL(NAME, ROWS, ROW_WORDS, SUM_WORDS, MMA)                                    \
  extern "C" __global__ void NAME(const unsigned* in, unsigned* out, int) {                     \
    const int row = threadIdx.x / 4, word = threadIdx.x % 4, down = ROWS / 8;                   \
    const unsigned* A = in + blockIdx.x * ((ROWS + 8) * ROW_WORDS + ROWS * 4 * SUM_WORDS);      \
    const unsigned *B = A + ROWS * ROW_WORDS, *C = B + 8 * ROW_WORDS;                           \
    unsigned a[4] = {}, b[2] = {}, c[4] = {};                                                   \
    const auto sum_at = [&](int i) {                                                            \
      return ((row + i / SUM_WORDS * 8) * 4 + word) * SUM_WORDS + i % SUM_WORDS;                \
    };                                                                                          \
    for (int i = 0; i < down * ROW_WORDS / 4; ++i)                                              \
      a[i] = A[(row + i % down * 8) * ROW_WORDS + i / down * 4 + word];                         \
    for (int i = 0; i < ROW_WORDS / 4; ++i) b[i] = B[row * ROW_WORDS + i * 4 + word];           \
    for (int i = 0; i < down * SUM_WORDS; ++i) c[i] = C[sum_at(i)];                             \
    asm("{ .reg .b32 a<4>, b<2>, c<4>;"                                                         \
        "mov.b32 c0, %0; mov.b32 c1, %1; mov.b32 c2, %2; mov.b32 c3, %3;"                       \
        "mov.b32 a0, %4; mov.b32 a1, %5; mov.b32 a2, %6; mov.b32 a3, %7;"                       \
        "mov.b32 b0, %8; mov.b32 b1, %9; mma.sync.aligned." MMA ";"                             \
        "mov.b32 %0, c0; mov.b32 %1, c1; mov.b32 %2, c2; mov.b32 %3, c3; }"                     \
        : "+r"(c[0]), "+r"(c[1]), "+r"(c[2]), "+r"(c[3])                                        \
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]));                    \
    for (int i = 0; i < down * SUM_WORDS; ++i)                                                  \
      out[blockIdx.x * ROWS * 4 * SUM_WORDS + sum_at(i)] = c[i];                                \
  }
)cuda";

}  // namespace

std::string MatrixForm::kernel() const {
  return fmt::format("m{}k{}_{}_{}_{}{}", rows, depth, a, b, sums, saturates ? "_sat" : "");
}

bool MatrixForm::exists_on(std::string_view target) const {
  return target >= "sm_80" || (target == "sm_75" && (rows == 8 || (a == "f16" && depth == 8)));
}

std::vector<MatrixForm> matrix_forms() {
  std::vector<MatrixForm> forms = {{16, 4, "tf32", "tf32", "f32"}, {16, 8, "tf32", "tf32", "f32"}};
  for (const unsigned depth : {8, 16}) {
    forms.push_back({16, depth, "f16", "f16", "f16"});
    forms.push_back({16, depth, "f16", "f16", "f32"});
    forms.push_back({16, depth, "bf16", "bf16", "f32"});
  }
  for (const auto& [rows, depth] : {std::pair(8U, 16U), {16, 16}, {16, 32}}) {
    for (unsigned kind = 0; kind < 8; ++kind) {
      const auto type = [&](unsigned bit) { return (kind & bit) != 0 ? "s8" : "u8"; };
      forms.push_back({rows, depth, type(1), type(2), "s32", kind >= 4});
    }
  }
  return forms;
}

Source matrix_source() { return with_matrix_kernels({"matrix_forms", kMatrixKernelMacro}); }

Source with_matrix_kernels(Source source) {
  for (const MatrixForm& form : matrix_forms()) source.text += matrix_kernel(form);
  return source;
}

emulator::Launch matrix_launch(const MatrixForm& form, unsigned problems, Elements elements) {
  const ElementType &factors = element_type(form.a), &sums = element_type(form.sums);
  std::mt19937 dice(1);
  Bytes in;
  const auto draw = [&](const ElementType& type, unsigned count, int scale) {
    for (unsigned i = 0; i < count; ++i) {
      const std::uint32_t raw = draw_element(dice, type, elements, scale);
      for (unsigned bit = 0; bit < type.bits; bit += 8) in.push_back(std::uint8_t(raw >> bit));
    }
  };
  const bool scales = elements == Elements::extreme && factors.exponent_bits != 0;
  const auto draw_scale = [&] {
    return scales ? int(dice() % (2 * factors.bias() + 1)) - factors.bias() : 0;
  };
  for (unsigned i = 0; i < problems; ++i) {
    const int a_scale = draw_scale(), b_scale = draw_scale();
    draw(factors, form.rows * form.depth, a_scale);
    draw(factors, kMatrixColumns * form.depth, b_scale);
    draw(sums, form.rows * kMatrixColumns, a_scale + b_scale);
  }
  const Bytes out(std::size_t{problems} * form.rows * kMatrixColumns * sums.bits / 8);
  return {.kernel = form.kernel(),
          .grid = {problems, 1, 1},
          .block = {32, 1, 1},
          .arguments = {buffer_of(in), buffer_of(out), value_of(0)}};
}

std::string matrix_errors(const MatrixForm& form, const emulator::Launch& launch, ByteView out) {
  ElementReader inputs(launch.arguments[0].data), results(out);
  const ElementType& factors = element_type(form.a);
  const double least = factors.exponent_bits == 0 ? 0 : std::ldexp(1.0, 1 - factors.bias());
  // A subnormal factor is aligned like the smallest normal one.
  const auto size_of = [&](double x) { return x == 0 ? 0 : std::max(std::abs(x), least); };
  for (unsigned problem = 0; problem < launch.grid[0]; ++problem) {
    const auto a = inputs.take(factors, form.rows * form.depth);
    const auto b = inputs.take(element_type(form.b), kMatrixColumns * form.depth);
    const auto c = inputs.take(element_type(form.sums), form.rows * kMatrixColumns);
    const auto d = results.take(element_type(form.sums), form.rows * kMatrixColumns);
    for (std::size_t i = 0; i < d.size(); ++i) {
      double exact = c[i], size = std::isfinite(c[i]) ? std::abs(c[i]) : 0;
      for (std::size_t k = 0; k < form.depth; ++k) {
        const double x = a[i / kMatrixColumns * form.depth + k];
        const double y = b[i % kMatrixColumns * form.depth + k];
        exact += x * y;
        if (std::isfinite(x * y)) size += size_of(x) * size_of(y);
      }
      if (!is_right_sum(form, exact, size, d[i]))
        return fmt::format("element {} of problem {} is {}, not {}", i, problem, d[i], exact);
    }
  }
  return {};
}

Source matrix_loops_source() {
  return read_source(repository_path("tests/gpu/kernels/matrix_loops.cu"));
}

emulator::Launch matrix_loop_launch(const std::string& kernel, unsigned threads, int rounds) {
  constexpr std::size_t kInputWords = 4096, kMostSums = 192;
  const ElementType& type = element_type(kernel.substr(0, kernel.find('_')));
  std::mt19937 dice(1);
  Bytes in;
  while (in.size() < 4 * kInputWords) {
    std::uint32_t raw = dice();
    if (type.exponent_bits != 0) {
      const std::uint32_t one_or_two = type.bias() + dice() % 2;
      raw = (dice() % 2 << type.exponent_bits | one_or_two) << type.fraction_bits();
    }
    for (unsigned bit = 0; bit < type.bits; bit += 8) in.push_back(std::uint8_t(raw >> bit));
  }
  return {.kernel = kernel,
          .grid = {1, 1, 1},
          .block = {threads, 1, 1},
          .arguments = {buffer_of(in), buffer_of(Bytes(4 * kMostSums * threads)), value_of(rounds),
                        value_of(std::uint64_t{0})}};
}

}  // namespace ffmafix::test
