#include "wrapper/preload/hooks.hpp"

#include <dlfcn.h>

#include <array>
#include <atomic>
#include <string_view>
#include <utility>

#include "wrapper/preload/next_dlsym.hpp"

namespace ffmafix::preload {
namespace {

/// One name may lead to several functions: the driver's, a profiler's, another preloaded library's.
/// Each gets an entry point of its own, so that every chain of calls stays as it was.
template <auto Handler, class = decltype(Handler)>
class Hook;

template <auto Handler, class... Parameters>
class Hook<Handler, Code (*)(Next<Parameters...>, Parameters...)> {
 public:
  /// Null if all entry points are taken.
  static void* in_front_of(void* next) { return claim(next, std::make_index_sequence<kSlots>()); }

 private:
  static constexpr std::size_t kSlots = 16;
  static inline std::array<std::atomic<void*>, kSlots> next_{};

  template <std::size_t Slot>
  static Code enter(Parameters... arguments) {
    return run_handler(Handler, next_[Slot], arguments...);
  }

  template <std::size_t... Slots>
  static void* claim(void* next, std::index_sequence<Slots...> /*all*/) {
    constexpr std::array<Next<Parameters...>, kSlots> kEntries = {&enter<Slots>...};
    for (std::size_t slot = 0; slot < kSlots; ++slot) {
      void* taken = nullptr;
      if (next_[slot].compare_exchange_strong(taken, next) || taken == next) {
        return reinterpret_cast<void*>(kEntries[slot]);
      }
    }
    return nullptr;
  }
};

struct HookRow {
  std::string_view symbol;
  void* (*in_front_of)(void* next);
};

/// main.cpp exports the same symbols.
constexpr HookRow kHooks[] = {
    {"cuGetProcAddress", Hook<get_proc_address>::in_front_of},
    {"cuGetProcAddress_v2", Hook<get_proc_address_v2>::in_front_of},
    {"cuLibraryLoadData", Hook<library_load_data>::in_front_of},
    {"cuLibraryLoadFromFile", Hook<library_load_from_file>::in_front_of},
    {"cuLibraryUnload", Hook<destroy>::in_front_of},
    {"cuLinkComplete", Hook<link_complete>::in_front_of},
    {"cuLinkDestroy", Hook<destroy>::in_front_of},
    {"cuModuleLoad", Hook<module_load>::in_front_of},
    {"cuModuleLoadData", Hook<module_load_data>::in_front_of},
    {"cuModuleLoadDataEx", Hook<module_load_data_ex>::in_front_of},
    {"cuModuleLoadFatBinary", Hook<module_load_fat_binary>::in_front_of},
    {"cuModuleUnload", Hook<destroy>::in_front_of},
};

const HookRow* row_of(std::string_view symbol) {
  for (const HookRow& row : kHooks) {
    if (row.symbol == symbol) return &row;
  }
  return nullptr;
}

bool is_ours(const void* function) {
  Dl_info theirs{}, ours{};
  return ::dladdr(function, &theirs) != 0 && ::dladdr(kHooks, &ours) != 0 &&
         theirs.dli_fbase == ours.dli_fbase;
}

void* hooked(std::string_view symbol, void* function) {
  const HookRow* row = row_of(symbol);
  if (row == nullptr || function == nullptr || is_ours(function)) return function;
  return row->in_front_of(function);
}

/// cuGetProcAddress takes names without their suffix, and picks one by the caller's version.
Code hook_result(Code code, const char* name, void** function, int version) {
  if (code != Code::success || name == nullptr || function == nullptr) return code;
  constexpr int kFirstWithStatus = 12000;
  const bool second = name == std::string_view("cuGetProcAddress") && version >= kFirstWithStatus;
  *function = hooked(second ? "cuGetProcAddress_v2" : name, *function);
  return code;
}

}  // namespace

Code get_proc_address(Next<const char*, void**, int, std::uint64_t> next, const char* name,
                      void** function, int version, std::uint64_t flags) {
  return hook_result(next(name, function, version, flags), name, function, version);
}

Code get_proc_address_v2(Next<const char*, void**, int, std::uint64_t, int*> next, const char* name,
                         void** function, int version, std::uint64_t flags, int* status) {
  return hook_result(next(name, function, version, flags, status), name, function, version);
}

bool is_hooked(const char* symbol) { return row_of(symbol) != nullptr; }

void* hooked_dlsym(void* handle, const char* symbol) {
  void* function = next_dlsym()(handle, symbol);
  // Without a driver, our own export must not look like one. The lookup that fails sets dlerror.
  if (function != nullptr && is_ours(function) && next_definition(symbol) == nullptr) {
    next_dlsym()(RTLD_NEXT, symbol);
    return nullptr;
  }
  return hooked(symbol, function);
}

void* next_definition(const char* symbol) {
  void* function = next_dlsym()(RTLD_NEXT, symbol);
  // A plug-in's own dependency on the driver lies outside the global search order.
  return function != nullptr ? function : driver_function(symbol);
}

}  // namespace ffmafix::preload
