// Draws operands that are hard for a fused multiply-add, and compares two kernels' results for
// them. This file is never rewritten. The exact sequence leaves its fast path for a whole warp when
// one lane is out of range, so each warp keeps to one range.
#include "tests/gpu/kernels/random.cuh"

struct Recipe {
  unsigned long long seed;
  float factor, addend;
  bool has_factor, has_addend;  // whether the kernel under test has that operand as a constant
  bool raw_bits;
};

struct Triple {
  float a, b, c;
};

__device__ unsigned draw_fraction(Random& random) {
  const unsigned bits = random.bits();
  switch (random.below(8)) {
    case 0: return bits << random.below(24);
    case 1: return bits << random.within(10, 13);  // products of 24 to 27 bits: exact ties
    case 2: return 1U << random.below(24) | 1U << random.below(24);
    case 3: return ~0U << random.below(24);
    case 4: return random.one_in(2) ? bits & 7 : ~(bits & 7);
    default: return bits;
  }
}

__device__ float draw_float(Random& random, int exponent) {
  return random.either_sign(make_float(exponent, draw_fraction(random)));
}

__device__ int draw_product_exponent(Random& warp) {
  switch (warp.below(8)) {
    case 0: return warp.within(-4, 0);  // where .SAT keeps the value
    case 1: return warp.within(-104, -96);
    case 2: return warp.within(122, 129);
    case 3: return warp.within(-153, -120);
    case 4: return warp.within(-160, 135);
    default: return warp.within(-40, 40);
  }
}

__device__ float draw_addend(Random& lane, float a, float b) {
  const float product = __fmul_rn(a, b);
  const double exact = __dmul_rn(a, b);
  const double error = __dsub_rn(exact, product);
  const int exponent = exponent_of(product);
  switch (lane.below(10)) {
    case 0: return lane.near(-product, 8);
    case 1: return lane.near(-product, 1 << lane.below(22));
    case 2:  // the sum is at or beside a tie
      return lane.near(lane.either_sign(make_float(exponent - 24, 0)) - error, 1);
    case 3: return lane.near(-error, 1);                              // the sum is almost a float
    case 4: return draw_float(lane, exponent + lane.within(22, 26));  // the product is half an ulp
    case 5: return draw_float(lane, exponent - lane.within(24, 100));
    case 6: {  // the sum is near a power of two: the least normal, if the product allows
      const int power = exponent < -100 ? -126 : exponent + lane.within(-3, 3);
      return lane.near(lane.either_sign(make_float(power, 0)) - exact, 2);
    }
    case 7: return draw_float(lane, exponent + lane.within(-60, 60));
    default: return draw_float(lane, exponent + lane.within(-26, 26));
  }
}

__device__ Triple draw_related(Random& warp, Random& lane, const Recipe& recipe) {
  int exponent = draw_product_exponent(warp) + lane.within(-1, 1);
  if (recipe.has_addend && !warp.one_in(4)) {
    exponent = exponent_of(recipe.addend) + lane.within(-27, 26);
  }
  const int lean = warp.one_in(4) ? warp.within(-150, 150) : lane.within(-12, 12);
  const float b = recipe.has_factor ? recipe.factor : draw_float(lane, exponent / 2 + lean);
  float a = draw_float(lane, exponent - exponent_of(b));
  if (lane.one_in(4) && b != 0) {  // the product is near a power of two, or cancels the addend
    const float aim =
        recipe.has_addend && lane.one_in(2) ? -recipe.addend : make_float(exponent, 0);
    a = lane.near(__fdividef(aim, b), 2);
  }
  return {a, b, draw_addend(lane, a, b)};
}

__device__ Triple draw_triple(unsigned index, const Recipe& recipe) {
  Random warp(~recipe.seed, index / 32), lane(recipe.seed, index);
  if (recipe.raw_bits || warp.one_in(16)) {
    return {lane.any_float(), lane.any_float(), lane.any_float()};
  }
  Triple triple = draw_related(warp, lane, recipe);
  const bool zeros = warp.one_in(4), edges = warp.one_in(8);
  const unsigned rarity = warp.one_in(2) ? 2 : 32;
  const auto spoil = [&](float& operand) {
    if (zeros && lane.one_in(4)) operand = lane.either_sign(0);
    if (edges && lane.one_in(rarity)) operand = edge_value(lane);
  };
  spoil(triple.a);
  spoil(triple.b);
  spoil(triple.c);
  return triple;
}

extern "C" __global__ void draw_triples(Triple* triples, Recipe recipe) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  Triple triple = draw_triple(i, recipe);
  if (recipe.has_factor) triple.b = recipe.factor;
  if (recipe.has_addend) triple.c = recipe.addend;
  triples[i] = triple;
}

constexpr unsigned kExamples = 3;

struct Mismatches {
  unsigned long long count;
  struct {
    Triple operands;
    unsigned expected, actual;
  } examples[kExamples];
};

extern "C" __global__ void compare_bits(const Triple* triples, const unsigned* expected,
                                        const unsigned* actual, Mismatches* mismatches) {
  const unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (expected[i] == actual[i]) return;
  const unsigned long long slot = atomicAdd(&mismatches->count, 1ULL);
  if (slot < kExamples) mismatches->examples[slot] = {triples[i], expected[i], actual[i]};
}
