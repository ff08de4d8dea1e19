#pragma once

#include <string>
#include <unordered_map>

#include "rewriter/check/semantics/matrix_site.hpp"
#include "rewriter/check/semantics/site.hpp"
#include "rewriter/check/terms/arithmetic.hpp"

namespace ffmafix::check {

inline constexpr unsigned kLanes = 32;

/// What the rewrite computes for a tensor instruction, as a function of that one's operands in all
/// lanes. A Batch is two whole warps.
class WarpFormula {
 public:
  using Operands = std::array<Batch, MatrixSite::kOperands>;

  explicit WarpFormula(const Site& site);

  /// Whether it depends on those operands alone, through shuffles of a converged warp and
  /// arithmetic that has no cases and no modes, so that samples show what it does.
  bool is_closed() const { return is_closed_; }
  /// For a Memo.
  std::string key() const;

  /// First makes `operands` what the site can have: some may be literals, or the same as others.
  /// Nothing if a shuffle does not span the warp.
  std::optional<Batch> run(Operands& operands) const;

 private:
  Value add(Value value);
  Value append(Value source, const Term& term);

  const Site& site_;
  std::vector<Term> terms_;  // their inputs are earlier positions
  std::unordered_map<Value, Value> positions_;
  std::array<Value, MatrixSite::kOperands> operands_{};
  unsigned visited_ = 0;
  bool is_closed_ = true;
  Value result_ = 0;
};

}  // namespace ffmafix::check
