#pragma once

#include <functional>

#include "rewriter/isa/word.hpp"
#include "rewriter/translate.hpp"

namespace ffmafix::test {

inline constexpr Mode kModes[] = {Mode::split, Mode::safe, Mode::throttled, Mode::exact};

/// The test fails if the translator refuses.
Bytes rewritten(ByteView cubin, Mode mode);

/// Counts in every code section, without the translator.
unsigned count_words(ByteView cubin, bool (*counts)(isa::Word));
inline unsigned count_ffma(ByteView cubin) { return count_words(cubin, isa::is_ffma); }

/// `cubin` with each instruction replaced by what `change` makes of it.
Bytes with_each_word(ByteView cubin, const std::function<isa::Word(isa::Word)>& change);

/// A kernel that has no frame, without its load of R1: like a hand-assembled one.
Bytes without_stack_pointer(ByteView cubin);

const KernelReport& report_of(const Translation& translation, std::string_view kernel);

}  // namespace ffmafix::test
