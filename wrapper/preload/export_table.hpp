#pragma once

#include "wrapper/preload/handlers.hpp"

namespace ffmafix::preload {

/// cuGetExportTable. The runtime of CUDA 11 and before loads all its code through one of the
/// driver's private tables, whose loading functions this hooks.
Code get_export_table(Next<const void**, const void*> next, const void** table, const void* id);

}  // namespace ffmafix::preload
