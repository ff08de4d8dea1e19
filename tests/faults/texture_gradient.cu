// With -G and before sm_90 its helper functions get the attribute SAM_REGION_STACK_SIZE.
extern "C" __global__ void k(float* p, cudaTextureObject_t t) {
  const float4 dx = make_float4(p[4], 0, 0, 0), dy = make_float4(0, p[5], 0, 0);
  p[0] = fmaf(p[6], p[7], tex3DGrad<float>(t, p[1], p[2], p[3], dx, dy));
}
