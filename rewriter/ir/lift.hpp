#pragma once

#include "rewriter/ir/module.hpp"

namespace ffmafix::ir {

/// Turns a code section into blocks in which every code offset has become a label. Fails on an
/// instruction that the tables lack, and on any use of an offset that it cannot account for.
Result<Function> lift(const Module& module, const CodeSection& code);

}  // namespace ffmafix::ir
