#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "rewriter/isa/arch.hpp"

namespace ffmafix::test {

/// How some machine code for one target is timed.
struct Timing {
  /// The shortest distance in cycles, by kind of dependence and two classes: "register fp32 alu".
  std::map<std::string, unsigned> distances;
  /// Each class with the control bits that it has been seen with: "fp32 stall=4,yield".
  std::set<std::string> patterns;

  void note_distance(const std::string& dependence, unsigned cycles);
  void merge(const Timing& other);
};

using Evidence = std::map<isa::Arch, Timing>;

/// In the format of evidence.txt.
std::string to_text(const Evidence& evidence);
/// What that file holds: the timing of NVIDIA's own code.
const Evidence& committed_evidence();

/// Each dependence of `ours` that is closer than any of `known`, and each pattern that it lacks.
std::vector<std::string> departures(const Timing& ours, const Timing& known);

}  // namespace ffmafix::test
