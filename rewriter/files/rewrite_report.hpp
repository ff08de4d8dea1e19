#pragma once

#include <string>
#include <vector>

#include "rewriter/translate.hpp"

namespace ffmafix {

struct ReportedCubin {
  std::string file;  ///< where it came from or went to, such as "libk.a(k.o)"
  CubinReport report;
};

/// PTX that was left in a file, from which the driver could compile FFMA.
struct ReportedPtx {
  std::string file;
  std::string architecture;  ///< "compute_80"
};

/// What one command did.
struct Report {
  Policy policy;
  std::vector<ReportedCubin> cubins;
  std::vector<ReportedPtx> kept_ptx;
};

}  // namespace ffmafix
