#pragma once

#include "rewriter/ir/function.hpp"
#include "rewriter/support/error.hpp"

namespace ffmafix::ir {

/// Gives a target to each MOV whose immediate is a code offset: the return address of a subroutine,
/// and the two offsets from which a driver call's is computed. Nothing marks these, and any
/// constant may equal an offset, so they are found by tracing each use back to its sources.
/// `function` is freshly lifted. Fails if a source is anything but a MOV of the expected offset.
Status label_code_addresses(Function& function);

}  // namespace ffmafix::ir
