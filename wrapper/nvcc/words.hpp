#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "wrapper/process/process.hpp"

namespace ffmafix::nvcc {

/// One word of a command. Edits keep the spelling of the words that they do not touch.
struct Word {
  std::string spelling;  ///< as written
  std::string value;     ///< without its quotes; `$` and backquotes are not expanded
};

using Words = std::vector<Word>;

enum class Syntax {
  shell,
  options_file,  ///< nvcc's own: single quotes are plain characters
};

Words split_words(std::string_view text, Syntax syntax = Syntax::shell);
std::string join_words(const Words& words);

/// Whether a shell would need another line to finish `text`.
bool ends_inside_quotes(std::string_view text);

/// The word that a shell takes literally.
Word literal(std::string value);

/// The word as nvcc spells a file name: in double quotes, where a shell still expands `$`.
Word double_quoted(std::string value);

/// What a program that runs with `environment` receives for `word`.
Result<std::string> expand(const Word& word, const process::Environment& environment);

}  // namespace ffmafix::nvcc
