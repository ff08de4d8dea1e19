// Right: 2e38*2 - 3e38 = 1e38
extern "C" __global__ void k(float* o, const float* v) { o[0] = fmaf(v[0], v[1], v[2]); }
