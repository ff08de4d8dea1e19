// Chains of two dependent instructions with nothing to put between them, so that ptxas leaves the
// least distance that it thinks safe. With FFMAs and DP4As in them, they test the translator too.

#define OPERATION(Name, text)                                                \
  struct Name {                                                              \
    static __device__ void apply(unsigned& x, unsigned y, unsigned z) {      \
      asm volatile("{.reg .pred p; .reg .b32 t, u; .reg .b64 d, e;" text "}" \
                   : "+r"(x)                                                 \
                   : "r"(y), "r"(z));                                        \
    }                                                                        \
  };

// %0 is the value on the chain. The guarded forms overwrite it without reading it.
OPERATION(Multiply, "mul.rn.f32 %0, %0, %1;")
OPERATION(Fuse, "fma.rn.f32 %0, %0, %1, %2;")
OPERATION(FuseDown, "fma.rm.f32 %0, %1, %0, %2;")
OPERATION(IntegerMultiply, "mad.lo.u32 %0, %0, %1, %2;")
OPERATION(Dot, "dp4a.s32.s32 %0, %0, %1, %2;")
OPERATION(HighMultiply, "mul.hi.u32 %0, %0, %1;")
OPERATION(Permute, "prmt.b32 %0, %0, %1, %2;")
OPERATION(Half, "mul.rn.f16x2 %0, %0, %1;")
OPERATION(HalfFuse, "fma.rn.f16x2 %0, %0, %1, %2;")
OPERATION(Double, "mov.b64 d, {%0, %1}; mul.rn.f64 d, d, d; mov.b64 {%0, t}, d;")
OPERATION(Root, "sqrt.approx.ftz.f32 %0, %0;")
OPERATION(Select, "setp.lt.f32 p, %0, %1; selp.b32 %0, %1, %2, p;")
OPERATION(Vote, "setp.lt.f32 p, %0, %1; vote.sync.any.pred p, p, -1; selp.b32 %0, %1, %2, p;")
OPERATION(VoteAndGuard,
          "setp.lt.f32 p, %0, %1; vote.sync.any.pred p, p, -1; @p mul.rn.f32 %0, %1, %2;")
OPERATION(VoteAndBranch,
          "setp.lt.f32 p, %0, %1; vote.sync.any.pred p, p, -1; @p bra SKIP; bar.sync 1; membar.gl; "
          "st.volatile.shared.b32 [%1], %0; SKIP:")
OPERATION(ConstantLoad, "cvt.u64.u32 d, %0; ld.const.b32 %0, [d];")
OPERATION(GuardedConstantLoad, "setp.lt.u32 p, %1, %2; cvt.u64.u32 d, %1; @p ld.const.b32 %0, [d];")
OPERATION(Ballot, "setp.lt.f32 p, %0, %1; vote.sync.ballot.b32 %0, p, -1;")
OPERATION(GuardedMultiply, "setp.lt.u32 p, %1, %2; @p mul.rn.f32 %0, %1, %2;")
OPERATION(GuardedPermute, "setp.lt.u32 p, %1, %2; @p prmt.b32 %0, %1, %2, %1;")
OPERATION(GuardedLoad, "setp.lt.u32 p, %1, %2; @p ld.volatile.shared.b32 %0, [%1];")
OPERATION(Store, "st.volatile.shared.b32 [%1], %0;")

// A tensor instruction whose operands are all the value on the chain, of which one result is kept.
#define X1 "{%0}"
#define X2 "{%0, %1}"
#define X4 "{%0, %1, %2, %0}"
#define X8 "{%0, %1, %2, %0, %1, %2, %0, %1}"
#define D2 "{u, %0}"
#define D4 "{v0, v1, v2, %0}"
#define D8 "{v0, v1, v2, v3, v4, v5, v6, %0}"
#define MMA(Name, shape, d, a, b, c) \
  OPERATION(Name, ".reg .b32 v<7>; mma.sync.aligned." shape " " d ", " a ", " b ", " c ";")
#define SPARSE_MMA(Name, shape, d, a, b, c) \
  OPERATION(Name,                           \
            ".reg .b32 v<7>; mma.sp.sync.aligned." shape " " d ", " a ", " b ", " c ", %1, 0;")

template <class... Operations>
struct List {};

MMA(Volta16, "m8n8k4.row.col.f16.f16.f16.f16", D4, X2, X2, X4)
MMA(Volta32, "m8n8k4.row.col.f32.f16.f16.f32", D8, X2, X2, X8)
#if __CUDA_ARCH__ >= 750
MMA(Short16, "m16n8k8.row.col.f16.f16.f16.f16", D2, X2, X1, X2)
MMA(Short32, "m16n8k8.row.col.f32.f16.f16.f32", D4, X2, X1, X4)
MMA(ShortBytes, "m8n8k16.row.col.s32.s8.s8.s32", D2, X1, X1, X2)
MMA(ShortNibbles, "m8n8k32.row.col.s32.s4.s4.s32", D2, X1, X1, X2)
MMA(ShortBits, "m8n8k128.row.col.s32.b1.b1.s32.xor.popc", D2, X1, X1, X2)
#endif
#if __CUDA_ARCH__ >= 800
MMA(Long16, "m16n8k16.row.col.f16.f16.f16.f16", D2, X4, X2, X2)
MMA(Long32, "m16n8k16.row.col.f32.f16.f16.f32", D4, X4, X2, X4)
MMA(ShortTf32, "m16n8k4.row.col.f32.tf32.tf32.f32", D4, X2, X1, X4)
MMA(LongTf32, "m16n8k8.row.col.f32.tf32.tf32.f32", D4, X4, X2, X4)
MMA(MiddleBytes, "m16n8k16.row.col.s32.s8.s8.s32", D4, X2, X1, X4)
MMA(LongBytes, "m16n8k32.row.col.s32.s8.s8.s32", D4, X4, X2, X4)
MMA(LongNibbles, "m16n8k64.row.col.s32.s4.s4.s32", D4, X4, X2, X4)
MMA(LongBits, "m16n8k256.row.col.s32.b1.b1.s32.and.popc", D4, X4, X2, X4)
SPARSE_MMA(Sparse16, "m16n8k32.row.col.f16.f16.f16.f16", D2, X4, X4, X2)
SPARSE_MMA(Sparse32, "m16n8k32.row.col.f32.f16.f16.f32", D4, X4, X4, X4)
SPARSE_MMA(SparseTf32, "m16n8k16.row.col.f32.tf32.tf32.f32", D4, X4, X4, X4)
SPARSE_MMA(SparseBytes, "m16n8k64.row.col.s32.s8.s8.s32", D4, X4, X4, X4)
OPERATION(Doubles,
          "mov.b64 d, {%0, %1}; mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64 {d, e}, {d}, {d}, "
          "{d, d}; mov.b64 {%0, t}, e;")
using Tensor = List<Doubles, Short16, Short32, ShortBytes, ShortNibbles, ShortBits, Long16, Long32,
                    ShortTf32, LongTf32, MiddleBytes, LongBytes, LongNibbles, LongBits, Sparse16,
                    Sparse32, SparseTf32, SparseBytes>;
#elif __CUDA_ARCH__ >= 750
using Tensor = List<Volta16, Volta32, Short16, Short32, ShortBytes, ShortNibbles, ShortBits>;
#else
using Tensor = List<Volta16, Volta32>;
#endif

using Scalar =
    List<Multiply, Fuse, IntegerMultiply, Dot, HighMultiply, Permute, Half, HalfFuse, Double, Root,
         Select, Vote, VoteAndGuard, VoteAndBranch, Ballot, ConstantLoad, GuardedConstantLoad>;
/// What the translator inserts or replaces is among these.
using Ours = List<Multiply, Fuse, FuseDown, Dot, Permute, Select, GuardedMultiply, GuardedPermute,
                  GuardedLoad, Store>;

/// The loops keep ptxas from filling one pair's gap with the next pair.
template <class First, class Second>
__device__ void pair(unsigned& x, unsigned y, unsigned z) {
#pragma unroll 1
  do {
    First::apply(x, y, z);
    Second::apply(x, y, z);
  } while (x == z);
}

template <class Other, class... Operations>
__device__ void both_ways(unsigned& x, unsigned y, unsigned z, List<Operations...>) {
  ((pair<Other, Operations>(x, y, z), pair<Operations, Other>(x, y, z)), ...);
}

template <class Other>
__global__ void probe(unsigned* data) {
  unsigned* own = data + 3 * threadIdx.x;
  unsigned x = own[0];
  both_ways<Other>(x, own[1], own[2], Ours{});
  own[0] = x;
}

template <class... Operations>
const void* any_kernel(unsigned which, List<Operations...>) {
  const void* kernels[] = {reinterpret_cast<const void*>(probe<Operations>)...};
  return kernels[which];
}

const void* instantiate(unsigned which) {
  return which % 2 == 0 ? any_kernel(which, Scalar{}) : any_kernel(which, Tensor{});
}
