#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "rewriter/isa/notation.hpp"

namespace ffmafix::isa {

/// nvdisasm's text for a register, an integer or a float's bits.
std::string spell_number(NumberKind kind, std::int64_t value);

/// The inverse: removes such a text from the front of `text`. A NaN loses its payload.
std::optional<std::int64_t> take_number(NumberKind kind, std::string_view& text);

}  // namespace ffmafix::isa
