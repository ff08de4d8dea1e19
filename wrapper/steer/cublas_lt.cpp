// cuBLASLt's choice of kernel. It is first asked for one without tensor instructions and with FP32
// sums, and else for what the program asked.

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <mutex>

#include "wrapper/steer/library.hpp"

namespace ffmafix::steer {
namespace {

using Object = void*;

/// cublasLtMatmulPreferenceAttributes_t. The alignments of B, C and D follow A's.
constexpr int kMostWorkspace = 1, kAlignmentOfA = 5, kImplementationMask = 12;

/// CUBLASLT_NUMERICAL_IMPL_FLAGS: without the tensor operations, and without sums in FP16.
constexpr std::uint64_t kWithoutTensorCores = ~std::uint64_t{0xfe | 0x100};

/// cublasLtMatmulHeuristicResult_t, which starts with the algorithm.
struct Suggestion {
  std::array<std::uint64_t, 12> words;
};

template <class Value>
void set(const Library& library, Object preference, int attribute, Value value) {
  library.call("cublasLtMatmulPreferenceSetAttribute", preference, attribute, &value, sizeof value);
}

std::uint32_t alignment_of(const void* address) {
  constexpr std::uintptr_t kMost = 256;
  return 1U << std::countr_zero(reinterpret_cast<std::uintptr_t>(address) | kMost);
}

}  // namespace

extern "C" {
#pragma GCC visibility push(default)

Status cublasLtMatmulAlgoGetHeuristic(Object handle, Object operation, Object a, Object b, Object c,
                                      Object d, Object preference, int wanted,
                                      Suggestion* suggestions, int* count) {
  const Library library(__func__, __builtin_return_address(0));
  const char* const name = __func__;
  const auto ask = [&] {
    return library.call(name, handle, operation, a, b, c, d, preference, wanted, suggestions,
                        count);
  };
  if (count == nullptr || !is_wanted()) return ask();
  // Threads may share a preference, and it has our mask for a moment.
  static std::recursive_mutex mutex;
  const std::lock_guard lock(mutex);
  std::uint64_t mask = 0;
  std::size_t size = 0;
  if (library.call("cublasLtMatmulPreferenceGetAttribute", preference, kImplementationMask, &mask,
                   sizeof mask, &size) != Status::success)
    return ask();
  set(library, preference, kImplementationMask, mask & kWithoutTensorCores);
  const Status status = ask();
  set(library, preference, kImplementationMask, mask);
  return status == Status::success && *count > 0 ? status : ask();
}

/// Without an algorithm, the library would choose one unseen.
Status cublasLtMatmul(Object handle, Object operation, const void* alpha, const void* a,
                      Object a_layout, const void* b, Object b_layout, const void* beta,
                      const void* c, Object c_layout, void* d, Object d_layout,
                      const void* algorithm, void* workspace, std::size_t workspace_size,
                      Object stream) {
  const Library library(__func__, __builtin_return_address(0));
  const char* const name = __func__;
  const auto multiply = [&](const void* chosen) {
    return library.call(name, handle, operation, alpha, a, a_layout, b, b_layout, beta, c, c_layout,
                        d, d_layout, chosen, workspace, workspace_size, stream);
  };
  Object preference = nullptr;
  if (algorithm != nullptr || !is_wanted() ||
      library.call("cublasLtMatmulPreferenceCreate", &preference) != Status::success)
    return multiply(algorithm);
  set(library, preference, kMostWorkspace, std::uint64_t{workspace_size});
  set(library, preference, kImplementationMask, kWithoutTensorCores);
  int attribute = kAlignmentOfA;
  for (const void* matrix : {a, b, c, static_cast<const void*>(d)})
    set(library, preference, attribute++, alignment_of(matrix));
  Suggestion suggestion{};
  int count = 0;
  const Status asked =
      library.call("cublasLtMatmulAlgoGetHeuristic", handle, operation, a_layout, b_layout,
                   c_layout, d_layout, preference, 1, &suggestion, &count);
  library.call("cublasLtMatmulPreferenceDestroy", preference);
  if (asked != Status::success || count == 0) return multiply(nullptr);
  const Status status = multiply(&suggestion);
  return status == Status::not_supported ? multiply(nullptr) : status;
}

#pragma GCC visibility pop
}  // extern "C"

}  // namespace ffmafix::steer
