// Seeded random values that depend on nothing but an index.

struct Random {
  unsigned long long state;

  __device__ Random(unsigned long long seed, unsigned long long index) : state(seed) {
    state = mixed() + index * 0xd1342543de82ef95ULL;
    state = mixed();
  }
  __device__ unsigned bits() {
    state = state * 6364136223846793005ULL + 1442695040888963407ULL;
    return state >> 32;
  }
  __device__ unsigned below(unsigned bound) { return __umulhi(bits(), bound); }
  __device__ int within(int low, int high) { return low + int(below(high - low + 1)); }
  __device__ bool one_in(unsigned count) { return below(count) == 0; }
  __device__ float any_float() { return __uint_as_float(bits()); }
  __device__ float either_sign(float value) { return one_in(2) ? value : -value; }
  /// `value` moved by at most `ulps`.
  __device__ float near(float value, int ulps) {
    return value == 0 ? value : __int_as_float(__float_as_int(value) + within(-ulps, ulps));
  }

 private:
  __device__ unsigned long long mixed() const {
    unsigned long long z = (state ^ state >> 30) * 0xbf58476d1ce4e5b9ULL;
    z = (z ^ z >> 27) * 0x94d049bb133111ebULL;
    return z ^ z >> 31;
  }
};

/// 1.fraction x 2^exponent, cut to a subnormal or to the largest exponent.
__device__ inline float make_float(int exponent, unsigned fraction) {
  fraction &= 0x7fffff;
  if (exponent < -126) return __uint_as_float((fraction | 0x800000) >> min(-126 - exponent, 23));
  return __uint_as_float((min(exponent, 127) + 127) << 23 | fraction);
}

__device__ inline int exponent_of(float value) {
  const unsigned magnitude = __float_as_uint(value) & 0x7fffffff;
  return magnitude >= 0x800000 ? int(magnitude >> 23) - 127 : -118 - __clz(magnitude);
}

/// Zero, infinity, NaN, the ends of the subnormals and of the normals, and the neighbours of 1.
__device__ inline float edge_value(Random& random) {
  static const unsigned kEdges[] = {0,          0,          1,          2,          0x00400000,
                                    0x007fffff, 0x00800000, 0x00800001, 0x3f000000, 0x3f7fffff,
                                    0x3f800000, 0x3f800001, 0x40000000, 0x7f000000, 0x7f7fffff,
                                    0x7f800000, 0x7f800000, 0x7f800001, 0x7fc00000, 0x7fffffff};
  return __uint_as_float(kEdges[random.below(sizeof kEdges / 4)] | (random.bits() & 0x80000000));
}
