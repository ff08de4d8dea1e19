#pragma once

#include <set>
#include <string>
#include <vector>

#include "rewriter/support/error.hpp"

namespace ffmafix {

/// The functions for which a rewrite cannot keep the promise of its mode, by symbol.
struct Shortfalls {
  /// They are to be exact, but an earlier rewrite split FFMAs in them.
  std::set<std::string> split;
  /// They are to be safe, but an earlier rewrite split sensitive FFMAs in them.
  std::set<std::string> sensitive_split;
  /// An exact function calls them, but they are in another unit.
  std::set<std::string> external;
  /// They are exact and call through a pointer, which may lead into another unit.
  std::set<std::string> pointer_callers;

  void add(const Shortfalls& other);
  /// Whether accuracy is surely lost, and not only out of this rewrite's hands.
  bool has_loss() const { return !split.empty() || !sensitive_split.empty(); }
  /// One for each kind that occurs. The caller names the file.
  std::vector<Error> messages() const;
};

}  // namespace ffmafix
