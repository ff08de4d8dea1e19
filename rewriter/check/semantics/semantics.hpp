#pragma once

#include "rewriter/check/semantics/memo.hpp"
#include "rewriter/check/semantics/site.hpp"

namespace ffmafix::check {

/// One way to show that a replacement has a fidelity. Placement offers each instruction of the
/// rewrite that could be a site's result, so most offers are wrong, and should be turned down fast.
struct Semantics {
  Fidelity fidelity;
  std::optional<Acceptance> (*accepts)(const Site&, Memo&);
};

/// In the order in which they are tried.
std::span<const Semantics> all_semantics();

struct Verdict : Acceptance {
  Fidelity fidelity;
};

/// Tries semantics in turn. One should serve a whole cubin, from any number of threads.
class Evaluator {
 public:
  explicit Evaluator(std::span<const Semantics> semantics) : semantics_(semantics) {}

  /// By the first that accepts the site and is at least as faithful as `allowed`.
  std::optional<Verdict> judge(const Site& site, Fidelity allowed);

 private:
  std::span<const Semantics> semantics_;
  Memo memo_;
};

}  // namespace ffmafix::check
