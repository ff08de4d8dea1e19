#pragma once

#include "rewriter/isa/table.hpp"

namespace ffmafix::isa {

/// How a form is timed. nvdisasm does not tell, so this part of the table is not generated.
Unit unit_of(const Form& form);

}  // namespace ffmafix::isa
