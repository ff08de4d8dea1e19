#include "rewriter/container/host_writer.hpp"

#include "rewriter/container/limits.hpp"

namespace ffmafix::container {

Result<Rope> write_host_file(const HostFile& file, const Edits& edits) {
  const bool is_object = file.elf.header.e_type == ET_REL;
  bool must_move = false;
  for (const HostFatbin& held : file.fatbins) {
    if (must_move || !held.movable || !is_edited(held.fatbin, edits)) continue;
    FFMAFIX_TRY(const std::optional<Rope> fitted, write_fatbin_in_place(held.fatbin, edits));
    must_move = is_object || !fitted;
  }
  std::vector<Splice> splices;
  if (must_move) {
    FFMAFIX_TRY(splices,
                is_object ? regrow_object(file, edits) : move_to_new_sections(file, edits));
  }
  for (const HostFatbin& held : file.fatbins) {
    if ((must_move && held.movable) || !is_edited(held.fatbin, edits)) continue;
    FFMAFIX_TRY(std::optional<Rope> contents, write_fatbin_in_place(held.fatbin, edits));
    assert(contents);
    splices.push_back({offset_in(file.elf.bytes, held.fatbin.bytes), held.fatbin.bytes.size(),
                       std::move(*contents)});
  }
  auto rope = spliced(file.elf.bytes, std::move(splices));
  if (!rope) return damaged("ELF file", "its tables and sections overlap");
  return std::move(*rope);
}

}  // namespace ffmafix::container
