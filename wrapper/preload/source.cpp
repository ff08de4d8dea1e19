#include "wrapper/preload/source.hpp"

#include <dlfcn.h>

#include "rewriter/container/elf_file.hpp"
#include "rewriter/container/limits.hpp"
#include "rewriter/container/tile_ir.hpp"

namespace ffmafix::preload {
namespace {

using container::FatbinWrapper;

/// The readers touch only what the image's headers point at, as the driver would.
ByteView all_from(const void* start) {
  return {static_cast<const std::uint8_t*>(start), container::kMaxFileSize};
}

/// No magic number has a zero byte, so this never reads past the end of a short text.
std::string_view magic_at(const void* image) {
  const char* text = static_cast<const char*>(image);
  return {text, ::strnlen(text, sizeof(std::uint32_t))};
}

Result<ByteView> fatbin_at(const void* image) {
  if (image == nullptr) return container::damaged("fatbin", "its wrapper points nowhere");
  FFMAFIX_TRY(const container::Fatbin fatbin, container::read_fatbin(all_from(image)));
  return fatbin.bytes;
}

Result<Source> wrapped_source(const FatbinWrapper& wrapper) {
  Source source;
  FFMAFIX_TRY(source.bytes, fatbin_at(reinterpret_cast<const void*>(wrapper.fatbin)));
  if (wrapper.version != FatbinWrapper::kDeviceLinkVersion) return source;
  const auto* input = reinterpret_cast<const void* const*>(wrapper.inputs);
  for (; input != nullptr && *input != nullptr; ++input) {
    FFMAFIX_TRY(const ByteView fatbin, fatbin_at(*input));
    source.link_inputs.push_back(fatbin);
  }
  return source;
}

}  // namespace

Result<Source> source_at(const void* image) {
  const std::string_view magic = magic_at(image);
  if (load<std::uint32_t>(as_bytes(magic), 0) == FatbinWrapper::kMagic) {
    return wrapped_source(*load<FatbinWrapper>(all_from(image), 0));
  }
  if (magic == container::kFatbinSignature.substr(0, sizeof(std::uint32_t))) {
    FFMAFIX_TRY(const ByteView fatbin, fatbin_at(image));
    return Source{fatbin};
  }
  if (magic == ELFMAG) {
    const auto cubin = container::leading_cubin(all_from(image));
    if (!cubin) return container::damaged("cubin", "its section table is invalid");
    return Source{*cubin};
  }
  const std::string_view text = static_cast<const char*>(image);
  // The signature ends with a NUL.
  if (text == container::kTileIrSignature.data()) {
    const auto module = container::leading_tile_ir(all_from(image));
    if (!module) return container::damaged("Tile IR", "its sections cannot be read");
    return Source{module->bytes};
  }
  return Source{as_bytes(text)};
}

std::string origin_of(const void* image) {
  Dl_info info{};
  const bool mapped = ::dladdr(image, &info) != 0 && info.dli_fname != nullptr;
  return mapped ? info.dli_fname : "code made at run time";
}

}  // namespace ffmafix::preload
