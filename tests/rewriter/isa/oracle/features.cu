// What users' code has and the shared kernels and vendor libraries mostly lack. Never launched.

extern "C" __global__ void textures(cudaTextureObject_t texture, const float4* in, float4* out) {
  const float4 at = in[threadIdx.x];
  const float2 slope = {at.z, at.w};
  out += 16 * threadIdx.x;
  out[0] = tex1Dfetch<float4>(texture, threadIdx.x);
  out[1] = tex2D<float4>(texture, at.x, at.y);
  out[2].x = tex3D<float>(texture, at.x, at.y, at.z);
  out[3] = tex2DLayered<float4>(texture, at.x, at.y, threadIdx.y);
  out[4] = texCubemapLayeredLod<float4>(texture, at.x, at.y, at.z, threadIdx.y, at.w);
  out[5] = tex2DGrad<float4>(texture, at.x, at.y, slope, slope);
  out[6] = tex3DGrad<float4>(texture, at.x, at.y, at.z, in[0], in[1]);
  out[7] = tex2Dgather<float4>(texture, at.x, at.y, 2);
  out[8].y = tex2DLod<float2>(reinterpret_cast<const cudaTextureObject_t*>(in)[threadIdx.x], at.x,
                              at.y, at.z)
                 .y;
  asm("txq.width.b32 %0, [%1];" : "=r"(*reinterpret_cast<int*>(out + 9)) : "l"(texture));
}

extern "C" __global__ void surfaces(cudaSurfaceObject_t surface, int x, int y) {
  const int lane = threadIdx.x;
  surf1Dwrite(surf2Dread<uchar1>(surface, lane, y), surface, x + lane);
  surf3Dwrite(surf2DLayeredread<float4>(surface, x, lane, y), surface, x, y, lane);
  surf2Dwrite(surf3Dread<int2>(surface, lane, x, y, cudaBoundaryModeClamp), surface, lane, y,
              cudaBoundaryModeZero);
  asm volatile("sured.b.add.2d.u32.trap [%0, {%1, %2}], %3;" ::"l"(surface), "r"(lane), "r"(y),
               "r"(x));
}

extern "C" __global__ void warps_and_memory(unsigned long long* wide, unsigned* words,
                                            double* reals) {
  __shared__ unsigned long long shared[32];
  const unsigned lane = threadIdx.x;
  int all_equal = 0;
  words[0] =
      __match_all_sync(~0U, wide[lane], &all_equal) + __match_any_sync(words[1], lane) + all_equal;
  wide[1] = atomicCAS(shared + lane, wide[2], wide[3]) + atomicMax_system(wide + lane, wide[4]) +
            clock64();
  words[2] = __syncthreads_count(lane > 3) + __isShared(reinterpret_cast<void*>(wide[5])) +
             __vabsdiffu4(lane, words[3]);
  reals[0] = atomicAdd(reals + lane, rint(reals[1])) + double(__double2ull_rz(reals[2])) +
             __ldcv(reals + 3);
  asm volatile("prefetch.global.L2 [%0]; pmevent 1;" ::"l"(wide + lane));
  __nanosleep(lane);
  __threadfence_system();
}

extern "C" __global__ void narrow_numbers(unsigned* words, float* floats) {
  unsigned& word = words[threadIdx.x];
  float* sums = floats + 8 * threadIdx.x;
  asm("{ .reg .pred p, q; setp.lt.f16x2 p|q, %0, %1; @q fma.rn.sat.f16x2 %0, %0, %1, %1; }"
      : "+r"(word)
      : "r"(words[1]));
  asm("mma.sync.aligned.m8n8k4.row.col.f32.f16.f16.f32 {%0,%1,%2,%3,%4,%5,%6,%7}, {%8,%9}, {%9,%8},"
      " {%0,%1,%2,%3,%4,%5,%6,%7};"
      : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3]), "+f"(sums[4]), "+f"(sums[5]),
        "+f"(sums[6]), "+f"(sums[7])
      : "r"(word), "r"(words[2]));
#if __CUDA_ARCH__ >= 800
  asm("cvt.rn.relu.bf16x2.f32 %0, %1, %2;" : "=r"(words[3]) : "f"(sums[0]), "f"(sums[1]));
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(words[4]) : "f"(sums[2]));
  words[5] = __reduce_min_sync(~0U, word);
#endif
#if __CUDA_ARCH__ >= 900
  asm("{ .reg .b16 pair; cvt.rn.satfinite.e4m3x2.f32 pair, %1, %2; cvt.rn.f16x2.e5m2x2 %0, pair; }"
      : "=r"(words[6])
      : "f"(sums[3]), "f"(sums[4]));
  asm volatile(
      "barrier.cluster.arrive; barrier.cluster.wait; mapa.shared::cluster.u32 %0, %0, 1;"
      "red.shared::cluster.add.u32 [%0], 1;"
      : "+r"(word));
  asm("multimem.ld_reduce.global.min.s32 %0, [%1];" : "=r"(words[7]) : "l"(words + word));
  asm("multimem.ld_reduce.global.add.v2.f32 {%0, %1}, [%2];"
      : "=f"(sums[5]), "=f"(sums[6])
      : "l"(floats + word));
#endif
}
