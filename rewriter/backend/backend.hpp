#pragma once

#include <functional>

#include "rewriter/rules/fragment/plan.hpp"
#include "rewriter/support/error.hpp"

namespace ffmafix::backend {

/// Gets the name of each stage that has run, and the text of what it made.
using Dump = std::function<void(std::string_view stage, std::string_view text)>;

/// Puts the fragments of `plan` into `function`, for which it was made; docs/translator.md says
/// how.
Status apply(const rules::Plan& plan, ir::Function& function, const Dump& dump = {});

}  // namespace ffmafix::backend
