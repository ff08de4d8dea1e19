// The arguments of a swept function lie in four arrays, x, y, z and w, of kChunk floats each.
constexpr unsigned kChunk = 1 << 24;

#define LOAD_ARGUMENTS(type, convert)                                          \
  [[maybe_unused]] const type x = convert(in[i]), y = convert(in[i + kChunk]), \
                              z = convert(in[i + 2 * kChunk]), w = convert(in[i + 3 * kChunk])
