#pragma once

#include "rewriter/ir/function.hpp"

/// Splitting the ordinary FFMAs removes some of what showed the others to be sensitive. So a
/// function that keeps FFMAs is marked, and a second rewrite, as after a device link, takes all
/// that remain for sensitive. The mark is an instruction in the padding, since the linker copies
/// code as it is. Rewritten files hold it: its word must not change.
namespace ffmafix::passes {

void mark_kept_ffmas(ir::Function& function);
bool has_kept_ffmas_mark(const ir::Function& function);

}  // namespace ffmafix::passes
