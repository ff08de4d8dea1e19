#include "wrapper/preload/handlers.hpp"

#include "wrapper/preload/interceptor.hpp"

namespace ffmafix::preload {
namespace {

/// Calls `load` with the substitute, or with null if the program's own code is to be loaded.
template <class Loader>
Code intercept(const LoadRequest& request, Handle* result, Loader load) {
  // The driver has its own answer to a null pointer.
  if (result == nullptr || (request.image == nullptr && request.path == nullptr)) {
    return load(nullptr);
  }
  Interceptor& interceptor = Interceptor::instance();
  auto substitute = interceptor.prepare(request);
  if (!substitute) return substitute.error();
  if (substitute->bytes.empty()) return load(nullptr);
  const Code code = load(substitute->bytes.data());
  if (code == Code::success) interceptor.keep(*result, std::move(*substitute));
  return code;
}

}  // namespace

Code module_load(Next<Handle*, const char*> next, Handle* module, const char* path) {
  return intercept({.call = "cuModuleLoad", .path = path}, module, [&](const void* ours) {
    return ours != nullptr ? call_driver("cuModuleLoadData", module, ours) : next(module, path);
  });
}

Code module_load_data(Next<Handle*, const void*> next, Handle* module, const void* image) {
  return intercept({.call = "cuModuleLoadData", .image = image}, module,
                   [&](const void* ours) { return next(module, ours != nullptr ? ours : image); });
}

Code module_load_data_ex(Next<Handle*, const void*, unsigned, int*, void**> next, Handle* module,
                         const void* image, unsigned count, int* names, void** values) {
  const LoadRequest request{
      .call = "cuModuleLoadDataEx", .image = image, .options = {count, names, values}};
  return intercept(request, module, [&](const void* ours) {
    return next(module, ours != nullptr ? ours : image, count, names, values);
  });
}

Code module_load_fat_binary(Next<Handle*, const void*> next, Handle* module, const void* image) {
  const LoadRequest request{.call = "cuModuleLoadFatBinary", .image = image};
  return intercept(request, module, [&](const void* ours) {
    return ours != nullptr ? call_driver("cuModuleLoadData", module, ours) : next(module, image);
  });
}

Code library_load_data(
    Next<Handle*, const void*, int*, void**, unsigned, int*, void**, unsigned> next,
    Handle* library, const void* image, int* jit_names, void** jit_values, unsigned jit_count,
    int* names, void** values, unsigned count) {
  const LoadRequest request{.call = "cuLibraryLoadData",
                            .scope = Scope::every_device,
                            .image = image,
                            .options = {jit_count, jit_names, jit_values}};
  return intercept(request, library, [&](const void* ours) {
    return next(library, ours != nullptr ? ours : image, jit_names, jit_values, jit_count, names,
                values, count);
  });
}

Code library_load_from_file(
    Next<Handle*, const char*, int*, void**, unsigned, int*, void**, unsigned> next,
    Handle* library, const char* path, int* jit_names, void** jit_values, unsigned jit_count,
    int* names, void** values, unsigned count) {
  const LoadRequest request{.call = "cuLibraryLoadFromFile",
                            .scope = Scope::every_device,
                            .path = path,
                            .options = {jit_count, jit_names, jit_values}};
  return intercept(request, library, [&](const void* ours) {
    return ours != nullptr
               ? call_driver("cuLibraryLoadData", library, ours, jit_names, jit_values, jit_count,
                             names, values, count)
               : next(library, path, jit_names, jit_values, jit_count, names, values, count);
  });
}

Code link_complete(Next<Handle, const void**, std::size_t*> next, Handle link, const void** cubin,
                   std::size_t* size) {
  const Code code = next(link, cubin, size);
  if (code != Code::success || cubin == nullptr || *cubin == nullptr) return code;
  Interceptor& interceptor = Interceptor::instance();
  const auto substitute = interceptor.prepare({.call = "cuLinkComplete", .image = *cubin});
  if (!substitute) return substitute.error();
  if (substitute->bytes.empty()) return code;
  interceptor.keep(link, *substitute);
  *cubin = substitute->bytes.data();
  if (size != nullptr) *size = substitute->bytes.size();
  return code;
}

Code destroy(Next<Handle> next, Handle owner) {
  // Released first, since another thread may get the same handle as soon as it is free.
  Interceptor& interceptor = Interceptor::instance();
  Shared image = interceptor.release(owner);
  const Code code = next(owner);
  if (code != Code::success && image.owner) interceptor.keep(owner, std::move(image));
  return code;
}

}  // namespace ffmafix::preload
