#pragma once

#include <optional>
#include <string>
#include <vector>

#include "rewriter/rules/fragment/fragment.hpp"

namespace ffmafix::test {

/// The operations of a fragment as text, which both provers' translators read. A line is
/// `t3 = FADD.RM -t1 |R2|`; literals are bits in hexadecimal, and `t5.lo` is half of a pair.
/// Methods throw if they do not find what they are given.
class Listing {
 public:
  struct Argument {
    std::string name;  ///< empty for a literal
    std::uint32_t bits = 0;
    bool negated = false, absolute = false;
  };
  struct Step {
    std::string result, opcode;
    std::vector<std::string> modifiers;
    std::vector<Argument> values;
    std::string condition;  ///< the predicate that it reads, maybe after `!`

    bool has(std::string_view modifier) const;
  };

  explicit Listing(std::string text) : text_(std::move(text)) {}
  /// Its one result is `result`. The slow path ends in a selection of each value that it patches.
  explicit Listing(const rules::Fragment& fragment);

  /// With `instruction` too, whose result is `original`.
  Listing beside(isa::Arch arch, isa::Word instruction) const;
  /// With these names for R0, R1 and so on, and for the results of the first steps.
  Listing named(std::string_view inputs, std::string_view steps = "") const;
  /// With any value in the place of each of these results.
  Listing freeing(std::string_view names) const;
  /// With a fault: the first `text` is replaced.
  Listing with(std::string_view text, std::string_view fault) const;

  const std::string& text() const { return text_; }
  std::vector<Step> steps() const;

 private:
  std::string text_;
};

}  // namespace ffmafix::test
