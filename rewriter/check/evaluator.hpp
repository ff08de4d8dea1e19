#pragma once

#include <map>
#include <mutex>
#include <string>

#include "rewriter/check/operands.hpp"
#include "rewriter/check/terms.hpp"

namespace ffmafix::check {

enum class Verdict { differs, split, exact };

/// Decides whether a value may stand in for an FFMA's or a DP4A's. It remembers each shape of code
/// that it has computed, so one evaluator should serve a whole cubin, from any number of threads.
class Evaluator {
 public:
  /// A split is recognised by its form. Any other code is computed for a list of hard operands,
  /// with each vote going both ways, and must give the same bits. Only lanes where `guard` holds
  /// count. If `needs_bits`, a split is computed too: some cannot round twice, and are exact.
  Verdict compare(const Terms& terms, const Term& wanted, Value found, Input guard,
                  bool needs_bits);

 private:
  std::optional<bool> remembered(const std::string& formula);
  const std::vector<Operands>& trials_for(std::optional<std::uint32_t> constant_factor);

  std::mutex mutex_;
  std::map<std::string, bool> agrees_;  // by the bytes of a formula
  std::map<std::optional<std::uint32_t>, std::vector<Operands>> trials_;  // by constant factor
};

}  // namespace ffmafix::check
