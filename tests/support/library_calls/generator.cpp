#include "tests/support/library_calls/generator.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <functional>

#include <fmt/format.h>

// In the text of a statement, `@` follows each name that has a twin.
namespace ffmafix::test::library_calls {
namespace {

using fmt::format;

constexpr unsigned kTrips = 3, kMostSitesInKernel = 20;

constexpr const char* kPrelude = R"(
struct Parameters { float v[128]; };
#define KERNEL(name)                                                                             \
  extern "C" __global__ void name(const float* __restrict__ in, float4* __restrict__ out,        \
                                  Parameters p, const float* __restrict__ in_twin, Parameters p_twin)
#if defined(SPILL_TO_SHARED) && __CUDACC_VER_MAJOR__ >= 13
#define CHOOSE_SPILLS asm volatile(".pragma \"enable_smem_spilling\";");
#else
#define CHOOSE_SPILLS
#endif
INLINE int bits(float x) { return __float_as_int(x); }
INLINE float from_half(unsigned short h) { float f; asm("cvt.f32.f16 %0, %1;" : "=f"(f) : "h"(h)); return f; }
static __device__ __noinline__ float opaque(float x, int zero) { return __int_as_float(bits(x) ^ zero); }
)";

/// What an argument should be, by trip of the enclosing loops and by lane.
using Wanted = std::vector<float>;

Wanted mapped(Wanted values, const std::function<float(float)>& change) {
  std::ranges::transform(values, values.begin(), change);
  return values;
}

/// Integers travel in the bits of floats.
float carrying(int integer) { return std::bit_cast<float>(integer); }

float carrying_half(float value) {
  const int bits = std::bit_cast<int>(value),
            exponent = std::clamp((bits >> 23 & 255) - 112, 1, 30);
  return carrying((bits >> 16 & 0x8000) | exponent << 10 | (bits >> 13 & 1023));
}

std::string literal(float value) {
  return format("({:a}f)", std::isfinite(value) ? double(value) : 1.0);
}

std::string with_suffix(std::string text, std::string_view suffix) {
  for (auto at = text.find('@'); at != text.npos; at = text.find('@', at))
    text.replace(at, 1, suffix);
  return text;
}

std::string original(const std::string& text) { return with_suffix(text, ""); }
std::string twin(const std::string& text) { return with_suffix(text, "_twin"); }
std::string both(const std::string& statement) {
  return original(statement) + '\n' + twin(statement) + '\n';
}

std::string call_of(const Function& function, const std::array<std::string, 3>& arguments) {
  return format(fmt::runtime(function.call), arguments[0], arguments[1], arguments[2]);
}

/// Writes one kernel. No expression draws twice, since compilers differ in their order of
/// evaluation.
class KernelWriter {
 public:
  KernelWriter(std::string name, Random& random) : random_(random) {
    kernel_.launch.kernel = std::move(name);
  }

  Kernel write(unsigned sites, std::string& source) {
    const std::string& name = kernel_.launch.kernel;
    const std::string body = block(sites, {});
    source += both(format("__constant__ float {}_data@[] = {{{}0}};", name, constants_));
    source +=
        callees_ +
        format("KERNEL({}) {{\nCHOOSE_SPILLS\nconst int t = threadIdx.x;\nfloat sum = 0;\n", name);
    source += both("__shared__ float tile@[32];") + body;
    source += format("out[{} + t].w = sum;\n}}\n", reserve_records(kLanes));
    kernel_.launch.in.push_back(0);  // a GPU has no empty buffers
    return std::move(kernel_);
  }

 private:
  struct Scope {
    std::string trip = "0";  ///< counts the trips of the enclosing loops
    unsigned trips = 1;
    unsigned depth = 0;
    bool converged = true;
    std::string counter;                 ///< of the innermost loop
    std::string* before_loop = nullptr;  ///< and what precedes that loop
    std::vector<std::string> results, arguments;
    std::string text, after_call, at_end;
  };

  std::string fresh(char letter) { return format("{}{}", letter, names_++); }

  std::size_t reserve_records(std::size_t count) {
    return std::exchange(kernel_.launch.records, kernel_.launch.records + count);
  }

  template <class T>
  const T& one_of(const std::vector<T>& choices) {
    return choices[random_.below(choices.size())];
  }

  std::string load(const Wanted& values, const std::string& index) {
    std::vector<float>& in = kernel_.launch.in;
    in.insert(in.end(), values.begin(), values.end());
    return format("in@[{} + {}]", in.size() - values.size(), index);
  }

  std::string load(const Wanted& values, const Scope& scope) {
    const bool invariant = values.size() == kLanes || random_.one_in(4);
    return load(values, invariant ? "t" : format("32 * ({}) + t", scope.trip));
  }

  std::string parameter(float value) {
    if (parameters_ == Parameters().size()) return load({value}, "0");
    kernel_.launch.parameters[parameters_] = value;
    return format("p@.v[{}]", parameters_++);
  }

  std::string constant(const Wanted& values, const std::string& index) {
    for (const float value : values) constants_ += literal(value) + ", ";
    constant_count_ += values.size();
    return format("{}_data@[{} + {}]", kernel_.launch.kernel, constant_count_ - values.size(),
                  index);
  }

  /// The same in every lane.
  std::string uniform(float value) {
    switch (random_.below(6)) {
      case 0:
      case 1: return literal(value);
      case 2:
      case 3: return parameter(value);
      case 4: return constant({value}, "0");
      default: return load({value}, "0");
    }
  }

  std::string integer(const Wanted& carriers, const Scope& scope) {
    return format("bits({})", random_.one_in(2) ? load(carriers, scope) : parameter(carriers[0]));
  }

  std::string condition(bool is_uniform) {
    Wanted signs(kLanes);
    for (float& sign : signs) sign = random_.one_in(2) ? 1 : -1;
    return (is_uniform ? parameter(signs[0]) : load(signs, "t")) + " > 0";
  }

  /// An integer, scaled by a power of two where the value is small.
  std::string from_integer(const Wanted& values, const Scope& scope) {
    const float first = std::isnormal(values[0]) ? std::abs(values[0]) : 1;
    const float unit = first >= 4 ? 1 : std::ldexp(1.0F, std::max(std::ilogb(first) - 12, -100));
    const Wanted carriers = mapped(values, [&](float value) {
      return carrying(std::abs(value / unit) < 1e9F ? int(value / unit) : 1);
    });
    const int offset = std::bit_cast<int>(carriers[0]);
    std::string number;
    switch (random_.below(scope.counter.empty() ? 4 : 7)) {
      case 0: number = format("t + {}", offset); break;
      case 1:
      case 2:
      case 3: number = integer(carriers, scope); break;
      case 4: number = format("{} + {}", scope.counter, offset); break;
      default: number = format("{} + bits({})", scope.counter, parameter(carriers[0]));
    }
    return unit == 1 ? format("float({})", number)
                     : format("(float({}) * {})", number, literal(unit));
  }

  std::string from_double(float value) {
    const auto bits = std::bit_cast<std::uint64_t>(double(value));
    const std::string low = parameter(carrying(int(bits)));
    const std::string high = parameter(carrying(int(bits >> 32)));
    return format("float(__hiloint2double(bits({}), bits({})))", high, low);
  }

  /// An expression that needs no statement.
  std::string leaf(const Wanted& values, const Scope& scope) {
    switch (random_.below(14)) {
      case 0:
      case 1:
      case 2: return load(values, scope);
      case 3: return constant({values.begin(), values.begin() + 4}, "t % 4");
      case 4: return constant({values.begin(), values.begin() + 9}, scope.trip);
      case 5:
      case 6: return from_integer(values, scope);
      case 7: return format("from_half({})", integer(mapped(values, carrying_half), scope));
      case 8:
        if (random_.one_in(2)) return from_double(values[0]);
        return format("__int_as_float({} & 0xffff0000)", integer(values, scope));
      default: return uniform(values[0]);
    }
  }

  std::string define(const std::string& expression, Scope& scope) {
    std::string name = fresh('v') + '@';
    scope.text += both(format("float {} = {};", name, expression));
    return name;
  }

  /// For an expression with an FFMA, whose twin might be treated differently.
  std::string define_once(const std::string& expression, Scope& scope) {
    const std::string name = fresh('v');
    scope.text += format("float {0} = {1}, {0}_twin = {0};\n", name, original(expression));
    return name + '@';
  }

  std::string choice(const Wanted& values, Scope& scope) {
    Wanted others = values;
    std::rotate(others.begin(), others.begin() + 1, others.end());
    const std::string test = condition(random_.one_in(4));
    if (random_.one_in(3))
      return format("({} ? {} : {})", test, literal(values[0]), literal(others[0]));
    const std::string first = argument(values, scope), second = leaf(others, scope);
    switch (random_.below(4)) {
      case 0: return format("{}({}, {})", random_.one_in(2) ? "fminf" : "fmaxf", first, second);
      case 1: {
        // The empty statement keeps the branch.
        std::string name = define(first, scope);
        scope.text +=
            both(format("if ({}) {{ asm volatile(\"\"); {} = {}; }}", test, name, second));
        return name;
      }
      default: return format("({} ? {} : {})", test, first, second);
    }
  }

  /// Through a shuffle, shared or local memory, or a call.
  std::string relayed(const Wanted& values, Scope& scope) {
    const std::string source = argument(values, scope);
    switch (random_.below(scope.converged ? 5 : 2)) {
      case 0: return define(format("opaque({}, bits({}))", source, parameter(0)), scope);
      case 1: {
        const std::string name = fresh('a') + '@', other = literal(values[1]);
        scope.text += both(format("volatile float {}[2] = {{{}, {}}};", name, source, other));
        return define(format("{}[{}]", name, random_.one_in(2) ? "0" : "t % 2"), scope);
      }
      case 2:
        scope.text += both(format("__syncwarp(); tile@[t] = {}; __syncwarp();", source));
        return define("tile@[t ^ 1]", scope);
      case 3: return define(format("__shfl_xor_sync(~0U, {}, 1)", source), scope);
      default: return define(format("__shfl_sync(~0U, {}, 0)", source), scope);
    }
  }

  /// What users write. Most of it stays near the wanted values.
  std::string arithmetic(const Wanted& values, Scope& scope) {
    const auto a = float(random_.between(0.5, 2)), b = values[0] * float(random_.between(-1, 1));
    const std::string factor = uniform(a), term = uniform(b);
    const auto operand = [&](const std::function<float(float)>& inverse) {
      return define(argument(mapped(values, inverse), scope), scope);
    };
    const auto same = [](float v) { return v; };
    const auto once = [&](const char* pattern, const std::function<float(float)>& inverse) {
      return define_once(format(fmt::runtime(pattern), operand(inverse), factor, term), scope);
    };
    switch (random_.below(13)) {
      case 0: return format("({} * {})", factor, leaf(values, scope));
      case 1: return format("({} + {})", term, leaf(values, scope));
      case 2: return format("(-{})", operand([](float v) { return -v; }));
      case 3: return format("fabsf({})", operand(same));
      case 4: return format("{}({})", std::abs(values[0]) > 4 ? "floorf" : "", operand(same));
      case 5: return once("{0} * {0} + {2}", [&](float v) { return std::sqrt(std::abs(v - b)); });
      case 6: return once("({0} * 1e-7f + 1e-3f) * {0} * 0.01f + {0}", same);
      case 7: return once("(({0} * 1e-12f + 1e-8f) * {0} + 0.99f) * {0} + 1e-3f", same);
      case 8: return once("{0} * rsqrtf({1} + fabsf({0}) * 1e-6f)", same);
      case 9: return once("__fdividef({0}, {1})", [&](float v) { return v * a; });
      default: return once("{1} * {0} + {2}", [&](float v) { return (v - b) / a; });
    }
  }

  /// A variable that starts before the loop and changes after the call.
  std::string carried(const Wanted& values, Scope& scope) {
    std::string name = fresh('c') + '@';
    const std::string initial = leaf({values.begin(), values.begin() + kLanes}, {});
    *scope.before_loop += both(format("float {} = {};", name, initial));
    const std::string step = uniform(values[1] / 8);
    const auto set_once = [&](const std::string& value) {
      return format("{} = {} = {};\n", twin(name), original(name), original(value));
    };
    switch (random_.below(4)) {
      case 0: scope.after_call += both(format("{} += {};", name, step)); break;
      case 1: scope.after_call += set_once(format("{} * 0.9f + {}", name, step)); break;
      case 2: scope.after_call += set_once(result_); break;
      default: scope.after_call += both(format("{} = {};", name, leaf(values, scope)));
    }
    return name;
  }

  std::string argument(const Wanted& values, Scope& scope) {
    const unsigned kind = random_.below(20);
    if (kind < 3) return choice(values, scope);
    if (kind < 5) return relayed(values, scope);
    if (kind < 8) return arithmetic(values, scope);
    if (kind < 10 && !scope.results.empty()) return one_of(scope.results);
    if (kind < 11 && !scope.arguments.empty()) return one_of(scope.arguments);
    if (kind < 15 && scope.before_loop != nullptr) return carried(values, scope);
    return leaf(values, scope);
  }

  std::size_t pick_function() {
    unsigned total = 0;
    for (const Function& function : functions()) total += function.weight;
    std::size_t index = 0;
    for (unsigned left = random_.below(total); left >= functions()[index].weight; ++index)
      left -= functions()[index].weight;
    return index;
  }

  void add_site(Scope& scope) {
    const std::size_t index = pick_function(), records = scope.trips * kLanes;
    const Function& function = functions()[index];
    std::array<Wanted, 3> wanted;
    for (std::size_t i = 0; i < records; ++i) {
      const Arguments drawn = draw_arguments(function.domain, random_);
      for (unsigned a = 0; a < wanted.size(); ++a) wanted[a].push_back(drawn[a]);
    }
    result_ = fresh('r');
    std::array<std::string, 3> names{"0.0f", "0.0f", "0.0f"};
    for (unsigned a = 0; a < function.arity; ++a) {
      names[a] = a > 0 && random_.one_in(24) ? names[0] : define(argument(wanted[a], scope), scope);
      scope.arguments.push_back(names[a]);
    }
    const std::string list = format("{}", fmt::join(names, ", "));
    std::string call = call_of(function, names);
    if (random_.one_in(24)) {
      const std::string callee = kernel_.launch.kernel + fresh('f');
      callees_ +=
          format("__device__ __noinline__ float {}(float x, float y, float z) {{ return {}; }}\n",
                 callee, call_of(function, {"x", "y", "z"}));
      call = format("{}({})", callee, list);
    }
    const std::string statement = format("float {} = {};", result_, original(call));
    const std::size_t first = reserve_records(records);
    kernel_.sites.push_back({index, first, records, statement});
    scope.text += format("{0}\nfloat {1}_twin = {1};\n", statement, result_);
    scope.text += std::exchange(scope.after_call, "");
    // A late store keeps registers busy, so that ptxas spills or computes a value again.
    (random_.one_in(3) ? scope.at_end : scope.text) += format(
        "out[{} + 32 * ({}) + t] = make_float4({}, {});\n", first, scope.trip, twin(list), result_);
    if (random_.one_in(4)) {
      const std::string other = original(one_of(scope.arguments));
      scope.text +=
          format(fmt::runtime(random_.one_in(2) ? "sum += {} * {};\n" : "sum = {} - {} * sum;\n"),
                 result_, other);
    }
    scope.results.push_back(result_ + '@');
  }

  void add_branch(unsigned sites, Scope& scope) {
    const bool is_uniform = random_.one_in(4);
    Scope inner = scope;
    inner.converged &= is_uniform;
    // A uniform branch is taken, so that every call runs.
    const std::string test = original(is_uniform ? parameter(1) + " > 0" : condition(false));
    const unsigned otherwise = is_uniform ? 0 : random_.below(sites);
    scope.text += format("if ({}) {{\n{}}}", test, block(sites - otherwise, inner));
    scope.text += format(" else {{\n{}}}\n", block(otherwise, inner));
  }

  void add_loop(unsigned sites, Scope& scope) {
    Scope inner = scope;
    std::string before;
    inner.before_loop = &before;
    inner.counter = fresh('k');
    inner.trip = format("{} * ({}) + {}", kTrips, scope.trip, inner.counter);
    inner.trips *= kTrips;
    const std::string bound = original(parameter(carrying(kTrips)));
    const unsigned unrolling = sites <= 2 && random_.one_in(3) ? 2 : 1;
    const std::string body = block(sites, inner);
    scope.text +=
        format("{0}#pragma unroll {1}\nfor (int {2} = 0; {2} < bits({3}); ++{2}) {{\n{4}}}\n",
               before, unrolling, inner.counter, bound, body);
  }

  std::string block(unsigned sites, Scope scope) {
    scope.text = scope.at_end = "";
    ++scope.depth;
    while (sites > 0) {
      const unsigned kind = scope.depth <= 2 ? random_.below(8) : 2;
      const unsigned taken = kind < 2 ? 1 + random_.below(std::min(sites, 4U)) : 1;
      if (kind == 0) add_branch(taken, scope);
      if (kind == 1) add_loop(taken, scope);
      if (kind >= 2) add_site(scope);
      sites -= taken;
    }
    return scope.text + scope.at_end;
  }

  Random& random_;
  Kernel kernel_;
  std::string constants_, callees_;
  std::string result_;  // of the call that is being written
  std::size_t names_ = 0, parameters_ = 0, constant_count_ = 0;
};

}  // namespace

Program generate(unsigned seed, unsigned calls) {
  Random random(seed);
  Program program{{format("library_calls_{}", seed), std::string(kCallHelpers) + kPrelude}};
  while (calls > 0) {
    const unsigned sites = std::min(calls, 1 + random.below(kMostSitesInKernel));
    KernelWriter writer(format("calls_{}_{}", seed, program.kernels.size()), random);
    program.kernels.push_back(writer.write(sites, program.source.text));
    calls -= sites;
  }
  return program;
}

Source each_function_alone() {
  Source source{"library_calls_alone", std::string(kCallHelpers) + kPrelude + R"(
KERNEL(alone) {
const int i = blockIdx.x * 32 + threadIdx.x;
const float* record = in + int(p.v[0]) + 4 * i;
const float x = record[0], y = record[1], z = record[2];
float result = 0;
switch (int(in[blockIdx.x])) {
)"};
  for (std::size_t i = 0; i < functions().size(); ++i) {
    source.text +=
        format("case {}: result = {}; break;\n", i, call_of(functions()[i], {"x", "y", "z"}));
  }
  source.text += "}\nout[i] = make_float4(x, y, z, result);\n}\n";
  return source;
}

}  // namespace ffmafix::test::library_calls
