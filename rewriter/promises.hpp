#pragma once

#include "rewriter/analysis/sensitivity.hpp"
#include "rewriter/check/promise.hpp"
#include "rewriter/policy/policy.hpp"
#include "rewriter/rules/idioms/region.hpp"
#include "rewriter/support/bytes.hpp"

/// What each mode promises, in the terms to which the check holds a rewrite.
namespace ffmafix {

constexpr bool spares_sensitive(Mode mode) { return mode == Mode::safe || mode == Mode::throttled; }

/// What the FFMAs of one function need, in stock code or in an earlier rewrite.
struct FfmaNeeds {
  /// Those that `safe` and `throttled` may not split. Empty in mode `exact`.
  analysis::Sensitivity sensitive;
  /// Those for which the mode has a cheap form.
  std::vector<rules::Region> idioms;
};

/// The FFMAs at the offsets `written` get no form that changes bits.
FfmaNeeds needs_of(const ir::Function& function, Mode mode,
                   std::span<const std::uint32_t> written = {});

/// Gives the FFMAs of the idioms exact sequences instead.
void do_without_cheap_forms(const ir::Function& function, Mode mode, FfmaNeeds& needs);

check::Promise promise_of(Mode mode, const FfmaNeeds& needs);

/// For each function with an FFMA, and in mode exact for all. None for an architecture that we do
/// not translate. Without a mode, what any of them allows.
Result<check::Promises> promises_of(std::optional<Mode> mode, ByteView cubin);

}  // namespace ffmafix
