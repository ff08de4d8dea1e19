#pragma once

#include <cstdio>
#include <string_view>

#include "rewriter/support/error.hpp"

namespace ffmafix::nvcc {

/// nvcc's exit code for its own errors.
inline constexpr int kFatal = 1;

/// Writes at once, so that the text keeps its place among that of our children.
inline void print(std::FILE* stream, std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

inline void print_problem(std::string_view severity, const Error& error) {
  print(stderr, "ffmafix-nvcc: " + std::string(severity) + ": " + describe(error) + '\n');
}

/// Warns of a problem with a link input, or under `strict` prints an error. True if the link goes
/// on.
inline bool report_finding(Error error, const std::string& file, bool strict) {
  if (error.file != file) error = in_file(std::move(error), file).value();
  print_problem(strict ? "error" : "warning", error);
  return !strict;
}

}  // namespace ffmafix::nvcc
