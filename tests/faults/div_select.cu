// Right: 3/21 = 0.14285715
extern "C" __global__ void k(float* o, const float* x) { o[0] = (x[0] > 0 ? 3.f : 5.f) / x[0]; }
