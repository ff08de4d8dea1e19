#pragma once

#include "rewriter/analysis/sensitivity.hpp"
#include "rewriter/check/promise.hpp"
#include "rewriter/policy/policy.hpp"
#include "rewriter/support/bytes.hpp"

/// What each mode promises, in the terms to which the check holds a rewrite.
namespace ffmafix {

/// The FFMAs that `safe` and `throttled` may not split, in stock code or in an earlier rewrite.
analysis::Sensitivity sensitive_ffmas_of(const ir::Function& function);

check::Promise promise_of(Mode mode, const analysis::Sensitivity& sensitive);

/// For each function with an FFMA. None for an architecture that we do not translate.
Result<check::Promises> promises_of(Mode mode, ByteView cubin);

}  // namespace ffmafix
