#include "wrapper/preload/handlers.hpp"

#include "wrapper/preload/interceptor.hpp"

namespace ffmafix::preload {
namespace {

/// Calls `ours` with the substitute and its options, or `original` if the program's code is fine.
template <class Ours, class Original>
Code intercept(const LoadRequest& request, Handle* result, Ours ours, Original original) {
  // The driver has its own answer to a null pointer.
  if (result == nullptr || (request.image == nullptr && request.path == nullptr)) return original();
  const JitOptions given = request.options;
  if (given.count != 0 && (given.names == nullptr || given.values == nullptr)) {
    return Code::invalid_value;
  }
  Interceptor& interceptor = Interceptor::instance();
  auto substitute = interceptor.prepare(request);
  if (!substitute) return substitute.error();
  if (substitute->image.bytes.empty()) return original();
  JitOptionList options = options_for_substitute(given, substitute->compiled);
  const Code code = ours(substitute->image.bytes.data(), options.view());
  options.answer(given);
  if (code == Code::success) interceptor.keep(*result, std::move(substitute->image));
  return code;
}

/// The same, for a call that takes the substitute as it takes the program's image.
template <class Loader>
Code intercept(const LoadRequest& request, Handle* result, Loader load) {
  return intercept(request, result, load, [&] { return load(request.image, request.options); });
}

/// Loads a substitute for a call that takes no bare cubin.
auto load_as_data(Handle* module) {
  return [module](const void* image, JitOptions options) {
    return options.count == 0 ? call_driver("cuModuleLoadData", module, image)
                              : call_driver("cuModuleLoadDataEx", module, image, options.count,
                                            options.names, options.values);
  };
}

constexpr std::string_view kRuntimeCall = "cuGetExportTable";

}  // namespace

Code module_load(Next<Handle*, const char*> next, Handle* module, const char* path) {
  return intercept({.call = "cuModuleLoad", .path = path}, module, load_as_data(module),
                   [&] { return next(module, path); });
}

Code module_load_data(Next<Handle*, const void*> next, Handle* module, const void* image) {
  return intercept({.call = "cuModuleLoadData", .image = image}, module,
                   [&](const void* code, JitOptions /*none*/) { return next(module, code); });
}

Code module_load_data_ex(Next<Handle*, const void*, unsigned, JitOption*, void**> next,
                         Handle* module, const void* image, unsigned count, JitOption* names,
                         void** values) {
  const LoadRequest request{
      .call = "cuModuleLoadDataEx", .image = image, .options = {count, names, values}};
  return intercept(request, module, [&](const void* code, JitOptions jit) {
    return next(module, code, jit.count, jit.names, jit.values);
  });
}

Code module_load_fat_binary(Next<Handle*, const void*> next, Handle* module, const void* image) {
  return intercept({.call = "cuModuleLoadFatBinary", .image = image}, module, load_as_data(module),
                   [&] { return next(module, image); });
}

Code runtime_load(Next<Handle*, const void*> next, Handle* module, const void* wrapper) {
  return intercept({.call = kRuntimeCall, .image = wrapper}, module, load_as_data(module),
                   [&] { return next(module, wrapper); });
}

Code runtime_load_with_symbols(Next<Handle*, const void*, void*, void*, unsigned> next,
                               Handle* module, const void* wrapper, void* names, void* addresses,
                               unsigned count) {
  JitOptionList symbols;
  if (count != 0) {
    symbols.add(JitOption::symbol_names, names);
    symbols.add(JitOption::symbol_addresses, addresses);
    symbols.add(JitOption::symbol_count, reinterpret_cast<void*>(std::uintptr_t{count}));
  }
  return intercept({.call = kRuntimeCall, .image = wrapper, .options = symbols.view()}, module,
                   load_as_data(module),
                   [&] { return next(module, wrapper, names, addresses, count); });
}

Code runtime_load_with_options(Next<const void*, Handle*, JitOption*, void**, unsigned> next,
                               const void* image, Handle* module, JitOption* names, void** values,
                               unsigned count) {
  const LoadRequest request{
      .call = kRuntimeCall, .image = image, .options = {count, names, values}};
  return intercept(request, module, [&](const void* code, JitOptions jit) {
    return next(code, module, jit.names, jit.values, jit.count);
  });
}

Code library_load_data(
    Next<Handle*, const void*, JitOption*, void**, unsigned, int*, void**, unsigned> next,
    Handle* library, const void* image, JitOption* jit_names, void** jit_values, unsigned jit_count,
    int* names, void** values, unsigned count) {
  const LoadRequest request{.call = "cuLibraryLoadData",
                            .scope = Scope::every_device,
                            .image = image,
                            .options = {jit_count, jit_names, jit_values}};
  return intercept(request, library, [&](const void* code, JitOptions jit) {
    return next(library, code, jit.names, jit.values, jit.count, names, values, count);
  });
}

Code library_load_from_file(
    Next<Handle*, const char*, JitOption*, void**, unsigned, int*, void**, unsigned> next,
    Handle* library, const char* path, JitOption* jit_names, void** jit_values, unsigned jit_count,
    int* names, void** values, unsigned count) {
  const LoadRequest request{.call = "cuLibraryLoadFromFile",
                            .scope = Scope::every_device,
                            .path = path,
                            .options = {jit_count, jit_names, jit_values}};
  return intercept(
      request, library,
      [&](const void* code, JitOptions jit) {
        return call_driver("cuLibraryLoadData", library, code, jit.names, jit.values, jit.count,
                           names, values, count);
      },
      [&] { return next(library, path, jit_names, jit_values, jit_count, names, values, count); });
}

Code link_complete(Next<Handle, const void**, std::size_t*> next, Handle link, const void** cubin,
                   std::size_t* size) {
  const Code code = next(link, cubin, size);
  if (code != Code::success || cubin == nullptr || *cubin == nullptr) return code;
  Interceptor& interceptor = Interceptor::instance();
  const auto substitute = interceptor.prepare({.call = "cuLinkComplete", .image = *cubin});
  if (!substitute) return substitute.error();
  const Shared& image = substitute->image;
  if (image.bytes.empty()) return code;
  interceptor.keep(link, image);
  *cubin = image.bytes.data();
  if (size != nullptr) *size = image.bytes.size();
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
