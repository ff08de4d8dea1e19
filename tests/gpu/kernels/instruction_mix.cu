// Common instructions that the shared kernels lack, for comparing the emulator with a GPU and one
// target with another. It is launched like them, with at most 4 blocks, and uses no MUFU.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

extern "C" __global__ void instruction_mix(const float* in, float* out, int n) {
  __shared__ unsigned long long total;
  __shared__ float cells[128];
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  const unsigned a = __float_as_uint(in[i]) * 2654435761U, b = __float_as_uint(in[i + n]) * 40503U;
  const unsigned long long wide = 1ULL * a << 32 | b, other = 1ULL * b * b;
  const float x = (in[i] - 1) * 300, y = in[i + n];
  unsigned* slot = reinterpret_cast<unsigned*>(out) + 512 + i;
  const auto put = [&](auto value) {
    unsigned long long bits = 0;
    memcpy(&bits, &value, sizeof value);
    *slot = bits ^ bits >> 29;
    slot += 512;
  };
  const auto put_all = [&](auto... values) { (put(values), ...); };

  put_all(__brev(a), __clz(a >> b % 32), __ffs(a << b % 32), __popc(a), __byte_perm(a, b, a));
  put_all(__mulhi(a, b), __umulhi(a, b), abs(int(a)), min(a, b), max(int(a) + n, int(b)));
  put_all(max(max(a, b), a * b), __sad(a, b, n), __dp4a(int(a), int(b), n), __dp2a_hi(a, b, 3U));
  put_all(__funnelshift_l(a, b, a), __funnelshift_rc(a, b, b % 40), int(a << 8) >> 20);
  put_all(a & ((1U << b % 32) - 1), wide + other, wide - other, wide * other, wide * 8 + other);
  put_all(__umul64hi(wide, other), wide << a % 64, wide >> a % 64, (long long)wide >> a % 64);
  put_all(int(wide < other), int((long long)wide >= (long long)other), a / 7, int(a) % 1000);

  put_all(__float2int_rn(x), __float2int_rd(x), __float2uint_ru(x), __float2ll_rz(x * 1e16f));
  put_all(__float2int_rz(__uint_as_float(a)), __int2float_rz(a), __uint2float_ru(a), float(wide));
  put_all(float((signed char)(a >> 8)), float((unsigned short)(b >> 16)), double((long long)wide));
  put_all(rintf(x), floorf(x), ceil(double(x)), __double2float_rd(double(x) * y), __saturatef(x));
  put_all(__fadd_ru(x, y), __fmul_rd(x, y), __fmaf_rz(x, y, y), __dadd_rd(x, 0.1),
          fma(0.1, double(x), 1.0));
  put_all(fminf(__uint_as_float(a), x), fmax(double(x), double(y)), copysignf(y, x), float(x < y));

  const half2 p = __floats2half2_rn(x, y), q = __floats2half2_rn(y, 1e-6f * x);
  put_all(p, __hadd2(p, q), __hmul2_rn(p, p), __hfma2(p, q, p), __high2float(q),
          int(__hlt(p.x, q.y)));
  put_all(__float2bfloat16(x), __float2half_rz(x * 1000));
  put_all(int(reinterpret_cast<const signed char*>(in)[i]),
          int(reinterpret_cast<const unsigned short*>(in)[i]));

  put_all(__shfl_down_sync(~0U, a, 3, 8), __shfl_up_sync(~0U, a, 5, 16), __shfl_sync(~0U, a, b, 4));
  put_all(__ballot_sync(~0U, a & 64), __all_sync(~0U, a > 9999999), __match_any_sync(~0U, a >> 30));

  if (threadIdx.x == 0) total = 0;
  cells[threadIdx.x] = 0;
  put(__syncthreads_count(a & 128));
  atomicAdd(&total, wide);
  atomicAdd(&cells[a >> 28], 0.5f);
  float* const either = (a & 256) != 0 ? cells + 16 : out;
  atomicAdd(either + (b >> 29), 1.0f);
  atomicMin(reinterpret_cast<int*>(out) + 8, int(a));
  atomicInc(reinterpret_cast<unsigned*>(out) + 9, 100);
  atomicXor(reinterpret_cast<unsigned long long*>(out) + 5, wide);
  atomicAdd(reinterpret_cast<double*>(out) + 6, 1.5);
  put(__syncthreads_or(a < 9999999));
  put_all(total, cells[threadIdx.x % 24]);
}
