#include "rewriter/container/format.hpp"

#include <elf.h>

#include <algorithm>

#include "rewriter/container/archive.hpp"
#include "rewriter/container/fatbin.hpp"
#include "rewriter/container/tile_ir.hpp"
#include "rewriter/support/text.hpp"

namespace ffmafix::container {
namespace {

std::string_view after(std::string_view text, std::string_view end) {
  const std::size_t at = text.find(end);
  return at == std::string_view::npos ? std::string_view() : text.substr(at + end.size());
}

/// PTX starts with `.version`, after any comments.
bool looks_like_ptx(std::string_view text) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(" \t\r\n\f\v"), text.size()));
    if (text.starts_with("//")) {
      text.remove_prefix(std::min(text.find_first_of("\r\n"), text.size()));
    } else if (text.starts_with("/*")) {
      text = after(text.substr(2), "*/");
    } else {
      return text.starts_with(".version");
    }
  }
}

}  // namespace

Format format_of(ByteView bytes) {
  const std::string_view text = as_text(bytes);
  if (text.starts_with(ELFMAG)) {
    const auto machine = load<Elf64_Half>(bytes, offsetof(Elf64_Ehdr, e_machine));
    return machine == EM_CUDA ? Format::cubin : Format::host_elf;
  }
  if (text.starts_with(kFatbinSignature.substr(0, sizeof(std::uint32_t)))) return Format::fatbin;
  if (text.starts_with(kArchiveMagic) || text.starts_with(kThinArchiveMagic))
    return Format::archive;
  if (text.starts_with(kTileIrSignature)) return Format::tile_ir;
  return looks_like_ptx(text) ? Format::ptx : Format::foreign;
}

}  // namespace ffmafix::container
