#include "wrapper/preload/hooks.hpp"

#include <dlfcn.h>

#include <string_view>

#include "wrapper/preload/export_table.hpp"
#include "wrapper/preload/hook.hpp"
#include "wrapper/preload/symbols.hpp"

namespace ffmafix::preload {
namespace {

struct HookRow {
  std::string_view symbol;
  void* (*in_front_of)(void* next);
};

/// main.cpp exports the same symbols.
constexpr HookRow kHooks[] = {
    {"cuGetExportTable", Hook<get_export_table>::in_front_of},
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

void* hooked(std::string_view symbol, void* function) {
  const HookRow* row = row_of(symbol);
  if (row == nullptr || function == nullptr || is_ours(function)) return function;
  return row->in_front_of(function);
}

void* hooked_dlsym(void* handle, const char* symbol) {
  void* function = next_dlsym()(handle, symbol);
  // Without a driver, our own export must not look like one. The lookup that fails sets dlerror.
  if (function != nullptr && is_ours(function) && next_definition(symbol) == nullptr) {
    next_dlsym()(RTLD_NEXT, symbol);
    return nullptr;
  }
  return hooked(symbol, function);
}

void* hooked_next(void* /*handle*/, const char* symbol) {
  void* function = next_definition(symbol);
  if (function != nullptr) return hooked(symbol, function);
  next_dlsym()(RTLD_NEXT, symbol);  // sets dlerror
  return nullptr;
}

void* next_definition(const char* symbol) {
  void* function = next_dlsym()(RTLD_NEXT, symbol);
  // A plug-in's own dependency on the driver lies outside the global search order.
  return function != nullptr ? function : loaded_driver().find(symbol);
}

}  // namespace ffmafix::preload
