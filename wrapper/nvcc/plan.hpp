#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "wrapper/nvcc/words.hpp"

namespace ffmafix::nvcc {

/// What a line of a plan does, as told by its program and options.
enum class Role {
  // nvcc does these itself.
  assignment,
  removal,
  dependencies,
  // Commands for a shell.
  preprocess,
  cudafe,
  cicc,
  ptxas,
  tileiras,
  nvlink,
  fatbinary,
  nvprune,
  host_compile,
  host_link,
  archive,
  user_program,  ///< of --run
  other,
  // We add these.
  folder,
  mark,
  assemble_marked,
  rewrite,
  audit,
  prune_check,
};

/// Whether it is a step of ours whose last two words are its input and its output.
constexpr bool is_own_filter(Role role) {
  return role == Role::mark || role == Role::assemble_marked || role == Role::rewrite;
}

struct Step {
  Role role = Role::other;
  std::string text;  ///< the line without `#$ `
  /// Of a command. For a removal or the dependency filter, the file alone, if it names one.
  Words words;

  bool has(std::string_view word) const;
  /// The index of the word after the last `option`.
  std::optional<std::size_t> index_after(std::string_view option) const;
  /// The index of the last word that starts with `prefix`.
  std::optional<std::size_t> index_of_prefix(std::string_view prefix) const;
  /// The rest of that word, or "".
  std::string after_prefix(std::string_view prefix) const;
  /// The file that it is asked to write, or null.
  const Word* output() const;
};

Step make_command(Role role, Words words);
Step make_removal(const std::string& file);

struct Plan {
  std::vector<Step> steps;
  std::string messages;  ///< nvcc's own warnings and errors, with their newlines
};

/// Reads what `nvcc -dryrun` prints on stderr.
Plan parse_plan(std::string_view text);

/// The line that nvcc prints for a step, with its newline.
std::string printed(const Step& step);

/// A file's name without its folder and without the prefix that makes a temporary name unique.
std::string plain_name(std::string_view path);

}  // namespace ffmafix::nvcc
