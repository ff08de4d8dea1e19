#pragma once

#include <string>
#include <vector>

#include "rewriter/policy/policy.hpp"

namespace ffmafix::nvcc {

// A target is an architecture as fatbinary names it: "80", "90a".

unsigned sm_of(const std::string& target);

/// Whether PTX for `target` could become FFMA on a card that `policy` protects.
bool is_dangerous_ptx(const Policy& policy, const std::string& target);

/// Whether cards are named, and each that could compile PTX for `ptx` takes one of `cubins`
/// instead.
bool serves_named_cards(const Policy& policy, const std::vector<std::string>& cubins,
                        const std::string& ptx);

/// Whether each named card that runs a cubin for `target` takes a newer one of `cubins` instead.
bool is_shadowed(const Policy& policy, const std::vector<std::string>& cubins,
                 const std::string& target);

/// The code of one fatbin.
struct Coverage {
  std::vector<std::string> ptx;
  std::vector<std::string> cubins;
  /// The user named no architecture, and so counts on the PTX to run on any card.
  bool for_any_card = false;
};

struct MissingCubin {
  std::string ptx;  ///< the target of the PTX to make it from
  std::string target;

  bool operator==(const MissingCubin&) const = default;
};

/// The cubins to add so that the driver never needs the PTX.
std::vector<MissingCubin> missing_cubins(const Policy& policy, Coverage coverage);

}  // namespace ffmafix::nvcc
