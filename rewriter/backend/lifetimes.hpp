#pragma once

#include "rewriter/rules/fragment/fragment.hpp"

/// What a fragment needs if its operations run in the written order. That order is always possible,
/// so the back end makes room for it, and departs from it only while it can still return.
namespace ffmafix::backend {

struct Demand {
  unsigned pairs = 0;  ///< each starts at an even register
  unsigned singles = 0;
  unsigned predicates = 0;

  unsigned general() const { return 2 * pairs + singles; }
};

/// A temporary, from its operation's position in that order.
struct Lifetime {
  rules::Temporary temporary;
  unsigned end = 0;  ///< the position of its last reader, which may take its register
  /// Of the registers, the pairs' halves first; or of the predicates.
  unsigned slot = 0;
};

struct InOrder {
  /// The operations that something reads: those before the slow path, then the slow path's own.
  std::vector<Lifetime> lifetimes;
  std::size_t slow_begin = 0;
  Demand demand;
};

InOrder in_order(const rules::Fragment& fragment);
/// The slow path alone. What it reads from the main path already has its registers.
InOrder slow_path_in_order(const rules::Fragment& fragment);

/// One simple operation feeds one result. Then that result's register, or an input's, may do.
bool is_lone(const rules::Fragment& fragment);

bool is_result(const rules::Fragment& fragment, std::size_t operation);
bool is_on_slow_path(const rules::Fragment& fragment, std::size_t operation);

}  // namespace ffmafix::backend
