#pragma once

#include "rewriter/ir/install.hpp"

namespace ffmafix::ir {

/// Repairs the relocations in and against new code, and the debug tables that hang on them. The
/// code is installed already, while `module.symbols` still has the old values.
Status relocate(Module& module, const NewCode& code);

}  // namespace ffmafix::ir
