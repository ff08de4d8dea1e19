// Right: sinf(98765.4f) = 0.008593839
extern "C" __global__ void k(float* o, float t) { o[0] = sinf(t); }
