#pragma once

#include "rewriter/isa/table.hpp"

namespace ffmafix::isa {

/// Sets a form's unit and pipe. nvdisasm does not tell them, so they are not generated.
void set_timing(Form& form);

}  // namespace ffmafix::isa
