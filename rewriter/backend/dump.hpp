#pragma once

#include "rewriter/backend/share.hpp"

/// What each stage has made, as text for a developer.
namespace ffmafix::backend {

std::string text_of(const ir::Function& function);

/// Each step with the value that it gives and those that it reads, as %N.
std::string text_of(isa::Arch arch, const Steps& graph);

}  // namespace ffmafix::backend
