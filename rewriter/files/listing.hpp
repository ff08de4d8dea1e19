#pragma once

#include <string>
#include <vector>

#include "rewriter/support/bytes.hpp"
#include "rewriter/support/error.hpp"

namespace ffmafix {

struct ListingOptions {
  std::vector<std::string> kernels;  ///< shell patterns; none means all
  bool control = false;
  bool live = false;
};

struct ListedInstruction {
  std::uint32_t offset = 0;
  std::vector<std::string> labels;  ///< of this place
  std::string text;                 ///< nvdisasm's, with the guard and the semicolon
  std::string control;              ///< if asked for
  std::string live;                 ///< if asked for: the registers that are live before it
};

struct ListedFunction {
  std::string name;
  std::vector<ListedInstruction> instructions;
};

struct Listing {
  std::string architecture;
  std::vector<ListedFunction> functions;
};

/// Disassembles a cubin. Fails, by name, on an architecture that we have no tables for. Names in
/// the text are safe to print.
Result<Listing> list_cubin(ByteView cubin, const ListingOptions& options);

/// PTX as it was written, or only the selected functions of it. Control characters are escaped.
Result<std::string> list_ptx(ByteView ptx, const ListingOptions& options);

}  // namespace ffmafix
