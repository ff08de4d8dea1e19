// The driver's functions, for programs that link against it. runtime/ has the other exports.

#include "wrapper/preload/exit_status.hpp"
#include "wrapper/preload/export_table.hpp"
#include "wrapper/preload/hook.hpp"
#include "wrapper/preload/hooks.hpp"
#include "wrapper/preload/options.hpp"

using namespace ffmafix::preload;

namespace {

[[gnu::constructor]] void settle_environment() {
  join_runs();
  protect_report();
}

}  // namespace

extern "C" {

#pragma GCC visibility push(default)

Code cuGetExportTable(const void** table, const void* id) {
  return run_handler(get_export_table, next_definition(__func__), table, id);
}

Code cuGetProcAddress(const char* name, void** function, int version, std::uint64_t flags) {
  return run_handler(get_proc_address, next_definition(__func__), name, function, version, flags);
}

Code cuGetProcAddress_v2(const char* name, void** function, int version, std::uint64_t flags,
                         int* status) {
  return run_handler(get_proc_address_v2, next_definition(__func__), name, function, version, flags,
                     status);
}

Code cuLibraryLoadData(Handle* library, const void* image, JitOption* jit_names, void** jit_values,
                       unsigned jit_count, int* names, void** values, unsigned count) {
  return run_handler(library_load_data, next_definition(__func__), library, image, jit_names,
                     jit_values, jit_count, names, values, count);
}

Code cuLibraryLoadFromFile(Handle* library, const char* path, JitOption* jit_names,
                           void** jit_values, unsigned jit_count, int* names, void** values,
                           unsigned count) {
  return run_handler(library_load_from_file, next_definition(__func__), library, path, jit_names,
                     jit_values, jit_count, names, values, count);
}

Code cuLibraryUnload(Handle library) {
  return run_handler(destroy, next_definition(__func__), library);
}

Code cuLinkComplete(Handle link, const void** cubin, std::size_t* size) {
  return run_handler(link_complete, next_definition(__func__), link, cubin, size);
}

Code cuLinkDestroy(Handle link) { return run_handler(destroy, next_definition(__func__), link); }

Code cuModuleLoad(Handle* module, const char* path) {
  return run_handler(module_load, next_definition(__func__), module, path);
}

Code cuModuleLoadData(Handle* module, const void* image) {
  return run_handler(module_load_data, next_definition(__func__), module, image);
}

Code cuModuleLoadDataEx(Handle* module, const void* image, unsigned count, JitOption* names,
                        void** values) {
  return run_handler(module_load_data_ex, next_definition(__func__), module, image, count, names,
                     values);
}

Code cuModuleLoadFatBinary(Handle* module, const void* image) {
  return run_handler(module_load_fat_binary, next_definition(__func__), module, image);
}

Code cuModuleUnload(Handle module) {
  return run_handler(destroy, next_definition(__func__), module);
}

#pragma GCC visibility pop

}  // extern "C"
