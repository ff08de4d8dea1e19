// A CUDA program in miniature: load_client ROUTE CALL FILE...
// It finds the driver's functions by ROUTE, loads and unloads each FILE through CALL, and prints
// each status. CLIENT_THREADS makes that many threads do so, and CLIENT_FORKS children too.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <string>
#include <thread>
#include <vector>

namespace client {

template <class... Arguments>
int invoke(void* function, Arguments... arguments) {
  return reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
}

struct Driver {
  std::string route;

  void* find(const std::string& symbol) const {
    if (route.starts_with("linked")) {
      void* offer = dlsym(dlopen("liblinked_plugin.so", RTLD_LAZY), "linked_function");
      const auto linked = reinterpret_cast<void* (*)(const char*)>(offer);
      return route == "linked" ? linked(symbol.c_str())
                               : by_proc_address(linked("cuGetProcAddress_v2"), symbol, 12000);
    }
    void* library = dlopen("libcuda.so.1", RTLD_LAZY | (route == "default" ? RTLD_GLOBAL : 0));
    if (route == "dlsym") return dlsym(library, symbol.c_str());
    if (route == "default") return dlsym(RTLD_DEFAULT, symbol.c_str());
    if (route == "proc") return by_proc_address(dlsym(library, "cuGetProcAddress"), symbol, 11030);
    return by_proc_address(dlsym(library, "cuGetProcAddress_v2"), symbol, 12000);
  }

  /// Asks cuGetProcAddress for itself first, as the runtime does.
  static void* by_proc_address(void* get, const std::string& symbol, int version) {
    void* function = nullptr;
    int status = 0;
    invoke(get, "cuGetProcAddress", &get, version, std::uint64_t{0}, &status);
    const std::string name = symbol.substr(0, symbol.find("_v2"));
    invoke(get, name.c_str(), &function, version, std::uint64_t{0}, &status);
    return function;
  }
};

int load_and_unload(const Driver& driver, const std::string& call, const void* code) {
  void* handle = nullptr;
  const int status =
      invoke(driver.find(call), &handle, code, nullptr, nullptr, 0U, nullptr, nullptr, 0U);
  if (status != 0) return status;
  return invoke(driver.find(call.starts_with("cuLibrary") ? "cuLibraryUnload" : "cuModuleUnload"),
                handle);
}

/// Leaves the linker's output in loaded/, without loading it.
int link(const Driver& driver, const std::string& ptx) {
  void* state = nullptr;
  const char* cubin = nullptr;
  std::size_t size = 0;
  invoke(driver.find("cuLinkCreate_v2"), 0U, nullptr, nullptr, &state);
  invoke(driver.find("cuLinkAddData_v2"), state, 1, ptx.c_str(), ptx.size());
  const int status = invoke(driver.find("cuLinkComplete"), state, &cubin, &size);
  if (status == 0)
    std::ofstream("loaded/linked", std::ios::binary) << std::string_view(cubin, size);
  invoke(driver.find("cuLinkDestroy"), state);
  return status;
}

/// A name that ends in `.wrapped` is passed in a wrapper, and `.dlinked` in that of a device link.
int load(const Driver& driver, const std::string& call, const std::string& path) {
  if (call == "cuModuleLoad" || call == "cuLibraryLoadFromFile") {
    return load_and_unload(driver, call, path.c_str());
  }
  std::ifstream file(path, std::ios::binary);
  const std::string image{std::istreambuf_iterator<char>(file), {}};
  if (call == "cuLinkComplete") return link(driver, image);
  const std::array<const char*, 2> inputs = {image.data(), nullptr};
  const bool dlinked = path.ends_with(".dlinked");
  const struct {
    std::uint32_t magic, version;
    const void *fatbin, *inputs;
  } wrapper{0x466243b1, dlinked ? 2U : 1U, image.data(), dlinked ? inputs.data() : nullptr};
  const bool wrapped = dlinked || path.ends_with(".wrapped");
  return load_and_unload(driver, call, wrapped ? static_cast<const void*>(&wrapper) : image.data());
}

/// A lock that another thread held at the fork would hang the child.
void load_in_children(const Driver& driver, const std::string& call, const std::string& path) {
  for (int round = 0; round < 8; ++round) {
    if (fork() == 0) {
      alarm(30);
      _exit(load(driver, call, path) == 0 ? 0 : 1);
    }
    int status = 0;
    wait(&status);
    std::printf("%d\n", status);
  }
}

int probe() {
  const bool found = dlsym(RTLD_DEFAULT, "cuModuleLoadData") != nullptr;
  std::printf("found %d, error %d\n", found, dlerror() != nullptr);
  return 0;
}

}  // namespace client

int main(int argc, char** argv) {
  if (argc == 1) return client::probe();
  const client::Driver driver{argv[1]};
  const std::string call = argv[2];
  const std::vector<std::string> paths(argv + 3, argv + argc);
  const char* count = std::getenv("CLIENT_THREADS");
  driver.find("cuModuleUnload");
  std::vector<std::jthread> threads(count == nullptr ? 1 : std::stoi(count));
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (const std::string& path : paths) std::printf("%d\n", client::load(driver, call, path));
    });
  }
  if (std::getenv("CLIENT_FORKS") != nullptr) client::load_in_children(driver, call, paths.front());
}
