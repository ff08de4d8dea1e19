#pragma once

#include <string_view>

namespace ffmafix {

/// "0.1.0"
std::string_view version();

}  // namespace ffmafix
