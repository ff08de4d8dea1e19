#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "rewriter/policy/settings.hpp"
#include "wrapper/process/process.hpp"

namespace ffmafix::nvcc {

/// A command line with its options files and NVCC_PREPEND_FLAGS and NVCC_APPEND_FLAGS.
struct Arguments {
  /// Our own options, completed from their variables.
  Settings settings;
  /// What nvcc is asked to plan. It lacks our options, and those of nvcc that we carry out.
  std::vector<std::string> for_nvcc;
  /// The flag variables from which such an option was taken.
  process::Environment environment;
  /// The values of the options in kNvccOptions, by short name; a switch has "".
  std::map<std::string, std::vector<std::string>, std::less<>> seen;
  /// The file that stands in for the input `-`, if there is one. The caller fills it.
  std::filesystem::path standard_input;

  bool has(std::string_view option) const { return seen.contains(option); }
  std::string last(std::string_view option) const { return value_of(seen, option); }
  std::vector<std::string> all(std::string_view option) const;

  bool keeps_intermediates() const { return has("-keep") || has("-save-temps"); }
  bool is_verbose() const { return has("-v") || has("-v2"); }
  bool names_architecture() const { return has("-arch") || has("-code") || has("-gencode"); }
  /// The architectures, such as "80" or "90a", for which the options ask for PTX.
  std::vector<std::string> ptx_targets() const;
  /// How many steps may run at once.
  unsigned threads() const;
};

/// Edited copies of options files go to `scratch`. Fails only on our own options: nvcc judges its.
Result<Arguments> read_arguments(const std::vector<std::string>& command_line,
                                 const std::filesystem::path& scratch);

}  // namespace ffmafix::nvcc
