#pragma once

#include <string>

#include "rewriter/cubin/elf.hpp"

namespace ffmafix::cubin {

/// The architecture that a cubin was built for, supported or not.
struct Target {
  unsigned sm = 0;        ///< 80 for sm_80
  bool specific = false;  ///< the suffix `a`

  std::string name() const;
};

/// Fails on an ELF ABI that we do not know, since each keeps the architecture somewhere else.
Result<Target> target_of(const Cubin& cubin);

bool is_code(const Section& section);

/// The kernel or function that a code section holds: its name without `.text.`.
std::string_view function_name(const Section& section);

}  // namespace ffmafix::cubin
