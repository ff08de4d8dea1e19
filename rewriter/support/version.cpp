#include "rewriter/support/version.hpp"

namespace ffmafix {

std::string_view version() { return FFMAFIX_VERSION; }

}  // namespace ffmafix
