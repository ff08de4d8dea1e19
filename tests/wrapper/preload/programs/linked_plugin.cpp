// A plug-in that links against the driver, as Triton's does.
#include <dlfcn.h>

#include <string_view>

#define FFMAFIX_DRIVER_FUNCTIONS(each)                                                            \
  each(cuModuleLoad) each(cuModuleLoadData) each(cuModuleLoadDataEx) each(cuModuleLoadFatBinary)  \
      each(cuModuleUnload) each(cuLibraryLoadData) each(cuLibraryLoadFromFile)                    \
          each(cuLibraryUnload) each(cuLinkCreate_v2) each(cuLinkAddData_v2) each(cuLinkComplete) \
              each(cuLinkDestroy) each(cuGetProcAddress_v2) each(cuGetExportTable)

#define FFMAFIX_DECLARE(function) extern "C" int function();
FFMAFIX_DRIVER_FUNCTIONS(FFMAFIX_DECLARE)

extern "C" void* linked_function(const char* symbol) {
#define FFMAFIX_OFFER(function) \
  if (std::string_view(symbol) == #function) return reinterpret_cast<void*>(function);
  FFMAFIX_DRIVER_FUNCTIONS(FFMAFIX_OFFER)
  return nullptr;
}

extern "C" void* next_function(const char* symbol) { return dlsym(RTLD_NEXT, symbol); }
