// One ordinary FFMA, and one that is sensitive since it rounds upwards.
extern "C" __global__ void blend(float* p) {
  p += 4 * threadIdx.x;
  p[0] = p[0] * p[1] + p[2];
  p[3] = __fmaf_ru(p[1], p[2], p[3]);
}
