// A CUDA program in miniature: load_client ROUTE CALL FILE...
// It finds the driver's functions by ROUTE, loads and unloads each FILE through CALL, and prints
// each status. CLIENT_THREADS makes that many threads do so, and CLIENT_FORKS children too.
// CLIENT_OPTIONS holds JIT options, such as "0=32 1=256", and CLIENT_EXIT the way to exit with 0.
#include <dlfcn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <iterator>
#include <sstream>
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
      void* plugin = route == "linked-apart"
                         ? dlmopen(LM_ID_NEWLM, "liblinked_plugin.so", RTLD_LAZY)
                         : dlopen("liblinked_plugin.so",
                                  RTLD_LAZY | (route == "linked-deep" ? RTLD_DEEPBIND : 0));
      void* offer = dlsym(plugin, route == "linked-next" ? "next_function" : "linked_function");
      const auto linked = reinterpret_cast<void* (*)(const char*)>(offer);
      return route == "linked-proc" ? by_proc_address(linked("cuGetProcAddress_v2"), symbol, 12000)
                                    : linked(symbol.c_str());
    }
    void* library = dlopen("libcuda.so.1", RTLD_LAZY | (route == "default" ? RTLD_GLOBAL : 0));
    if (route.starts_with("real-dlsym")) {
      void* real = route == "real-dlsym" ? dlsym(dlopen("libc.so.6", RTLD_LAZY), "dlsym")
                                         : dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.34");
      return reinterpret_cast<decltype(&dlsym)>(real)(library, symbol.c_str());
    }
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

/// Loads as the runtime of CUDA 11 does; `call` is "slot1", "slot6" or "slot8".
int load_through_table(const Driver& driver, const std::string& call, const void* code,
                       void** module) {
  void** table = nullptr;
  const char* id = "\x6b\xd5\xfb\x6c\x5b\xf4\xe7\x4a\x89\x87\xd9\x39\x12\xfd\x9d\xf9";
  if (const int status = invoke(driver.find("cuGetExportTable"), &table, id)) return status;
  return call == "slot8" ? invoke(table[8], code, module, nullptr, nullptr, 0U)
                         : invoke(table[call.back() - '0'], module, code, nullptr, nullptr, 0U);
}

/// Prints the options as the driver leaves them.
int load_with_options(const Driver& driver, const std::string& call, const void* code,
                      void** handle) {
  const char* text = std::getenv("CLIENT_OPTIONS");
  std::istringstream stream(text == nullptr ? "" : text);
  std::vector<int> names;
  std::vector<long> values;
  for (long name = 0, value = 0; (stream >> name).ignore() >> value; values.push_back(value)) {
    names.push_back(static_cast<int>(name));
  }
  const auto count = static_cast<unsigned>(names.size());
  void* function = driver.find(call);
  const int status = call == "cuModuleLoadDataEx"
                         ? invoke(function, handle, code, count, names.data(), values.data())
                         : invoke(function, handle, code, names.data(), values.data(), count,
                                  nullptr, nullptr, 0U);
  for (unsigned i = 0; i < count; ++i) std::printf("%d=%ld ", names[i], values[i]);
  return status;
}

int load_and_unload(const Driver& driver, const std::string& call, const void* code) {
  void* handle = nullptr;
  const int status = call.starts_with("slot") ? load_through_table(driver, call, code, &handle)
                                              : load_with_options(driver, call, code, &handle);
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

void leave(const std::string& way) {
  if (way == "return") return;
  std::fflush(stdout);
  if (way == "_exit") _exit(0);
  if (way == "_Exit") _Exit(0);
  if (way == "quick_exit") std::quick_exit(0);
  execlp("true", "true", nullptr);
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
  if (call == "none") return 0;
  std::vector<std::jthread> threads(count == nullptr ? 1 : std::stoi(count));
  for (std::jthread& thread : threads) {
    thread = std::jthread([&] {
      for (const std::string& path : paths) std::printf("%d\n", client::load(driver, call, path));
    });
  }
  if (std::getenv("CLIENT_FORKS") != nullptr) client::load_in_children(driver, call, paths.front());
  threads.clear();
  if (const char* way = std::getenv("CLIENT_EXIT")) client::leave(way);
}
