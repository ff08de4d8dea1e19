#include "tests/timing/evidence.hpp"

#include <algorithm>
#include <optional>

#include <fmt/core.h>

#include "rewriter/isa/latency.hpp"
#include "tests/support/files.hpp"
#include "tests/support/text.hpp"

namespace ffmafix::test {
namespace {

constexpr std::string_view kHeading =
    "# How NVIDIA's code is timed, as mine_timing wrote it; docs/timing.md says from what.\n"
    "# distance DEPENDENCE PRODUCER CONSUMER, then the fewest cycles on sm_70 75 80 86 89 90\n"
    "# control CLASS TARGETS, then the control bits that occur on each of those\n";

std::string distance_rows(const Evidence& evidence) {
  std::set<std::string> dependences;
  for (const auto& [arch, timing] : evidence) {
    for (const auto& [dependence, cycles] : timing.distances) dependences.insert(dependence);
  }
  std::string text;
  for (const std::string& dependence : dependences) {
    text += "distance " + dependence;
    for (const isa::Arch arch : isa::kArchs) {
      const auto& distances = evidence.at(arch).distances;
      text += distances.contains(dependence) ? fmt::format(" {}", distances.at(dependence)) : " -";
    }
    text += '\n';
  }
  return text;
}

std::string control_rows(const Evidence& evidence) {
  std::map<std::string, std::string> targets, rows;
  for (const auto& [arch, timing] : evidence) {
    for (const std::string& pattern : timing.patterns)
      targets[pattern] += fmt::format("{}{}", targets[pattern].empty() ? "" : ",", sm_number(arch));
  }
  for (const auto& [pattern, list] : targets) {
    const std::size_t space = pattern.find(' ');
    rows[pattern.substr(0, space) + " " + list] += pattern.substr(space);
  }
  std::string text;
  for (const auto& [start, patterns] : rows) text += "control " + start + patterns + '\n';
  return text;
}

void read_row(const std::vector<std::string>& words, Evidence& evidence) {
  if (words.at(0) == "distance") {
    for (std::size_t i = 0; i < isa::kArchs.size(); ++i) {
      if (const std::string& cycles = words.at(4 + i); cycles != "-") {
        evidence[isa::kArchs[i]].note_distance(words[1] + " " + words[2] + " " + words[3],
                                               std::stoul(cycles));
      }
    }
  } else if (words[0] == "control") {
    for (const std::string& target : words_of(words.at(2), ",")) {
      for (std::size_t i = 3; i < words.size(); ++i)
        evidence[isa::arch_of(std::stoul(target)).value()].patterns.insert(words[1] + " " +
                                                                           words[i]);
    }
  }
}

/// Overwrites are rare, and many are far apart by chance. But a result that can be read has been
/// written, and the sources of one that has been written have been read.
std::optional<unsigned> shortest_known(const Timing& known, const std::string& dependence) {
  constexpr std::string_view kEachImpliesTheNext[] = {"register", "write-after-write",
                                                      "write-after-read"};
  const std::size_t space = dependence.find(' ');
  const auto* own = std::ranges::find(kEachImpliesTheNext, dependence.substr(0, space));
  std::vector<std::string> candidates = {dependence};
  for (const auto* kind = kEachImpliesTheNext; own != std::end(kEachImpliesTheNext) && kind != own;
       ++kind)
    candidates.push_back(std::string(*kind) + dependence.substr(space));
  std::optional<unsigned> shortest;
  for (const std::string& candidate : candidates) {
    if (const auto found = known.distances.find(candidate); found != known.distances.end())
      shortest = std::min(shortest.value_or(found->second), found->second);
  }
  return shortest;
}

}  // namespace

void Timing::note_distance(const std::string& dependence, unsigned cycles) {
  unsigned& shortest = distances.try_emplace(dependence, cycles).first->second;
  shortest = std::min(shortest, cycles);
}

void Timing::merge(const Timing& other) {
  for (const auto& [dependence, cycles] : other.distances) note_distance(dependence, cycles);
  patterns.insert(other.patterns.begin(), other.patterns.end());
}

std::string to_text(const Evidence& evidence) {
  return std::string(kHeading) + distance_rows(evidence) + control_rows(evidence);
}

const Evidence& committed_evidence() {
  static const Evidence evidence = [] {
    Evidence read;
    for (const auto& line : words_of(read_text(repository_path("tests/timing/evidence.txt")), "\n"))
      read_row(words_of(line), read);
    return read;
  }();
  return evidence;
}

std::vector<std::string> departures(const Timing& ours, const Timing& known) {
  std::vector<std::string> found;
  for (const auto& [dependence, cycles] : ours.distances) {
    if (cycles >= isa::kLongestLatency) continue;  // a test holds that bound to the evidence
    const std::optional<unsigned> shortest = shortest_known(known, dependence);
    if (!shortest) {
      found.push_back(fmt::format("{}: {} cycles, never seen", dependence, cycles));
    } else if (cycles < *shortest) {
      found.push_back(fmt::format("{}: {} cycles, not {}", dependence, cycles, *shortest));
    }
  }
  for (const std::string& pattern : ours.patterns) {
    if (!known.patterns.contains(pattern)) found.push_back(pattern + ": never seen");
  }
  return found;
}

}  // namespace ffmafix::test
