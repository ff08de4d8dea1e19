#pragma once

#include "rewriter/container/host_file.hpp"

namespace ffmafix::container {

/// The host file with its fatbins edited. Host code keeps its bytes and its addresses.
Result<Rope> write_host_file(const HostFile& file, const Edits& edits);

/// Lays out the fatbin sections of an object again, and moves the symbols and relocations along.
Result<std::vector<Splice>> regrow_object(const HostFile& file, const Edits& edits);

/// Moves the movable fatbins of a linked file to new sections, after all that it loads so far.
Result<std::vector<Splice>> move_to_new_sections(const HostFile& file, const Edits& edits);

}  // namespace ffmafix::container
