// A stand-in for libcuda.so.1. It works in the current folder:
//   devices        holds the architectures, such as "80 86"; the first has the current context
//   sm_NN.linked   is what its linker returns for that target
//   linker-fails   if it exists, makes the linker reject what a load would take
//   linker-waits   while it exists, the linker does not finish
//   link-options, link-input   get what the linker was given
//   loaded/        gets a file for each image. Like the real driver under lazy loading, it reads an
//                  image long after the call: when that is unloaded.
#include <dlfcn.h>
#include <elf.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

namespace stand_in {

constexpr int kInvalidValue = 1;
constexpr int kNoBinary = 209;
constexpr int kInvalidPtx = 218;
constexpr int kInvalidContext = 201;
constexpr int kNotFound = 500;

struct Module {
  std::string file_contents;
  const char* image = nullptr;
};

struct Link {
  std::uintptr_t target = 0;
  std::string cubin;
};

constexpr int kThreadsPerBlock = 1, kLogSize = 4, kTarget = 9, kFallbackStrategy = 10;

struct Options {
  unsigned count;
  const int* names;
  std::uintptr_t* values;

  std::uintptr_t* find(int name) const {
    const int* found = std::find(names, names + count, name);
    return found == names + count ? nullptr : values + (found - names);
  }
  bool valid() const { return find(kThreadsPerBlock) == nullptr || find(kTarget) == nullptr; }
};

/// A context is its device's ordinal plus one.
thread_local std::vector<std::uintptr_t> contexts(std::getenv("STAND_IN_NO_CONTEXT") ? 0 : 1, 1);

std::string contents_of(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

std::vector<int> devices() {
  std::ifstream file("devices");
  return {std::istream_iterator<int>(file), {}};
}

template <class T>
T value_at(const char* place) {
  T value;
  std::memcpy(&value, place, sizeof(value));
  return value;
}

std::string_view whole_image(const char* image) {
  switch (value_at<std::uint32_t>(image)) {
    case 0x466243b1: return whole_image(value_at<const char*>(image + 8));
    case 0xba55ed50: return {image, 16 + value_at<std::uint64_t>(image + 8)};
    case 0x464c457f: {
      const auto elf = value_at<Elf64_Ehdr>(image);
      return {image, std::max(elf.e_shoff + elf.e_shnum * sizeof(Elf64_Shdr),
                              elf.e_phoff + elf.e_phnum * sizeof(Elf64_Phdr))};
    }
    default: return image;
  }
}

int load(Module** module, const char* image) {
  if (whole_image(image).ends_with("broken")) return kInvalidPtx;
  *module = new Module{.image = image};
  return 0;
}

int load_file(Module** module, const char* path) {
  *module = new Module{contents_of(path)};
  (*module)->image = (*module)->file_contents.c_str();
  return 0;
}

int unload(Module* module) {
  static std::atomic<int> count = 0;
  const std::string name = "loaded/" + std::to_string(getpid()) + "-" + std::to_string(count++);
  std::ofstream(name, std::ios::binary) << whole_image(module->image);
  delete module;
  return 0;
}

int load_wrapper(Module** module, const char* wrapper) {
  return value_at<std::uint32_t>(wrapper) == 0x466243b1 ? load(module, wrapper) : kInvalidValue;
}

int load_image(const char* image, Module** module) { return load(module, image); }

/// The runtime's export table. It is read-only, as the real one.
struct RuntimeTable {
  std::size_t size;
  decltype(&load_wrapper) slot1 = load_wrapper;
  void* slots2to5[4]{};
  decltype(&load_wrapper) slot6 = load_wrapper;
  void* slot7 = nullptr;
  decltype(&load_image) slot8 = load_image;
  void* later_slots[5]{};
};
constexpr RuntimeTable kKnownTable{13 * 8}, kLongerTable{14 * 8}, kStrangeTable{3};

extern "C" {

int cuGetExportTable(const RuntimeTable** table) {
  const char* kind = std::getenv("STAND_IN_TABLE");
  *table = kind == nullptr ? &kKnownTable : *kind == 'l' ? &kLongerTable : &kStrangeTable;
  return 0;
}

int cuInit() { return 0; }

int cuDeviceGetCount(int* count) {
  *count = static_cast<int>(devices().size());
  return 0;
}

int cuDeviceGetAttribute(int* value, int attribute, int device) {
  constexpr int kMajor = 75;
  *value = attribute == kMajor ? devices().at(device) / 10 : devices().at(device) % 10;
  return 0;
}

int cuCtxGetDevice(int* device) {
  if (contexts.empty()) return kInvalidContext;
  *device = static_cast<int>(contexts.back() - 1);
  return 0;
}

int cuDevicePrimaryCtxRetain(std::uintptr_t* context, int device) {
  *context = device + 1;
  return 0;
}

int cuDevicePrimaryCtxRelease_v2() { return 0; }

int cuCtxPushCurrent_v2(std::uintptr_t context) {
  contexts.push_back(context);
  return 0;
}

int cuCtxPopCurrent_v2() {
  contexts.pop_back();
  return 0;
}

int cuModuleLoadDataEx(Module** module, const char* image, unsigned count, const int* names,
                       std::uintptr_t* values) {
  const Options options{count, names, values};
  if (!options.valid()) return kInvalidValue;
  const std::uintptr_t* target = options.find(kTarget);
  if (target != nullptr && *image == ELFMAG0 && *target != std::uintptr_t(devices().front())) {
    return kNoBinary;
  }
  if (std::uintptr_t* size = options.find(kLogSize)) *size = 0;
  return load(module, image);
}

int cuModuleLoad(Module** module, const char* path) { return load_file(module, path); }
int cuModuleLoadData(Module** module, const char* image) { return load(module, image); }
int cuModuleLoadFatBinary(Module** module, const char* image) { return load(module, image); }
int cuLibraryLoadData(Module** library, const char* image) { return load(library, image); }
int cuLibraryLoadFromFile(Module** library, const char* path) { return load_file(library, path); }
int cuModuleUnload(Module* module) { return unload(module); }
int cuLibraryUnload(Module* library) { return unload(library); }

int cuLinkCreate_v2(unsigned count, const int* names, std::uintptr_t* values, Link** link) {
  const Options options{count, names, values};
  if (contexts.empty()) return kInvalidContext;
  if (!options.valid() || options.find(kFallbackStrategy) != nullptr) return kInvalidValue;
  std::ofstream record("link-options");
  for (unsigned i = 0; i < count; ++i) record << names[i] << '=' << values[i] << ' ';
  if (std::uintptr_t* size = options.find(kLogSize)) *size = 42;
  if (std::uintptr_t* threads = options.find(kThreadsPerBlock)) *threads = (*threads + 31) & ~31U;
  const std::uintptr_t* target = options.find(kTarget);
  *link = new Link{target == nullptr ? devices().at(contexts.back() - 1) : *target};
  return 0;
}

int cuLinkAddData_v2(Link* /*link*/, int /*type*/, const char* data, std::size_t size) {
  const std::string_view input(data, size);
  std::ofstream("link-input", std::ios::binary) << input;
  const bool fails = input.find("broken") != input.npos || access("linker-fails", F_OK) == 0;
  return fails ? kInvalidPtx : 0;
}

int cuLinkComplete(Link* link, const void** cubin, std::size_t* size) {
  while (access("linker-waits", F_OK) == 0) usleep(10'000);
  link->cubin = contents_of("sm_" + std::to_string(link->target) + ".linked");
  *cubin = link->cubin.data();
  *size = link->cubin.size();
  return 0;
}

int cuLinkDestroy(Link* link) {
  delete link;
  return 0;
}

int cuGetProcAddress_v2(const char* name, void** function, int version, std::uint64_t /*flags*/,
                        int* status) {
  const std::string_view base = name;
  const bool second = base == "cuLinkCreate" || base == "cuLinkAddData" ||
                      (base == "cuGetProcAddress" && version >= 12000);
  // Asking by version goes past a preloaded dlsym.
  void* self = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_NOLOAD);
  using Lookup = void* (*)(void*, const char*);
  const auto lookup = reinterpret_cast<Lookup>(dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34"));
  *function = lookup(self, (std::string(base) + (second ? "_v2" : "")).c_str());
  if (status != nullptr) *status = 0;
  return *function == nullptr ? kNotFound : 0;
}

int cuGetProcAddress(const char* name, void** function, int version, std::uint64_t flags) {
  return cuGetProcAddress_v2(name, function, version, flags, nullptr);
}

}  // extern "C"
}  // namespace stand_in
