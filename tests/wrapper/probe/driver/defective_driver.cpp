// Stands in for libcuda.so.1 with one sm_70 card, whose FFMA gets one result wrong by one bit. It
// computes only the probe's checks; the rate kernels return at once. With POOR_MUFU set, one
// reciprocal is too small by 2 ulp. STAND_IN_MAJOR=8 makes the card sm_80.
#include <bit>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>

namespace {

constexpr int kNoDevice = 100;
constexpr int kMajor = 75;
constexpr int kMinor = 76;
constexpr unsigned kWrongThread = 1000;

void run_mufu(bool takes_root, float* results, std::uint32_t first, unsigned threads) {
  for (unsigned thread = 0; thread < threads; ++thread) {
    const double x = std::bit_cast<float>(first + thread);
    results[thread] = float(1 / (takes_root ? std::sqrt(x) : x));
  }
  if (!takes_root && std::bit_cast<float>(first) == 1.5F && std::getenv("POOR_MUFU") != nullptr)
    results[kWrongThread] -= 0x1p-23F;
}

}  // namespace

extern "C" {

int cuInit(unsigned /*flags*/) {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible != nullptr && std::strcmp(visible, "-1") == 0) return kNoDevice;
  std::fputs("driver started\n", stderr);
  return 0;
}

int cuDeviceGetCount(int* count) {
  *count = 1;
  return 0;
}

int cuDeviceGetName(char* name, int size, int /*device*/) {
  std::snprintf(name, size, "Defective");
  return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int /*device*/) {
  const char* major = std::getenv("STAND_IN_MAJOR");
  *value = attribute == kMajor   ? std::atoi(major != nullptr ? major : "7")
           : attribute == kMinor ? 0
                                 : 2;
  return 0;
}

int cuDeviceGet(int* /*device*/, int /*ordinal*/) { return 0; }
int cuCtxCreate_v2(void** /*context*/, unsigned /*flags*/, int /*device*/) { return 0; }
int cuCtxSynchronize() { return 0; }
int cuModuleLoadData(void** /*module*/, const void* /*image*/) { return 0; }

int cuMemAlloc_v2(void** address, std::size_t bytes) {
  *address = std::malloc(bytes);
  return 0;
}

int cuMemcpyHtoD_v2(void* to, const void* from, std::size_t bytes) {
  std::memcpy(to, from, bytes);
  return 0;
}

int cuMemcpyDtoH_v2(void* to, const void* from, std::size_t bytes) {
  return cuMemcpyHtoD_v2(to, from, bytes);
}

int cuModuleGetFunction(const char** function, void* /*module*/, const char* name) {
  *function = name;
  return 0;
}

int cuLaunchKernel(const char* function, unsigned blocks, unsigned /*y*/, unsigned /*z*/,
                   unsigned threads, unsigned /*y*/, unsigned /*z*/, unsigned /*shared*/,
                   void* /*stream*/, void** parameters, void** /*extras*/) {
  if (std::strncmp(function, "mufu_", 5) == 0) {
    run_mufu(std::strcmp(function, "mufu_rsqrt") == 0, *static_cast<float**>(parameters[0]),
             *static_cast<std::uint32_t*>(parameters[1]), blocks * threads);
  }
  if (std::strcmp(function, "check_ffma") != 0) return 0;
  float* triple = *static_cast<float**>(parameters[0]);
  for (unsigned thread = 0; thread < blocks * threads; ++thread, triple += 3) {
    triple[0] = std::fma(triple[0], triple[1], triple[2]);
    if (thread == kWrongThread) triple[0] = std::nextafter(triple[0], 0.0F);
  }
  return 0;
}

}  // extern "C"
