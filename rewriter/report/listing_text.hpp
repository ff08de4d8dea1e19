#pragma once

#include "rewriter/files/listing.hpp"

namespace ffmafix {

/// A function as nvdisasm lays it out.
std::string to_text(const ListedFunction& function);

/// Two versions of a function side by side, with the lines that differ marked, and coloured if
/// asked.
std::string to_text(const ListedFunction& left, const ListedFunction& right, bool in_colour);

}  // namespace ffmafix
