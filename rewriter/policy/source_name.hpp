#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace ffmafix {

/// A function's C++ name, in one spelling for all the ways in which people and tools write it.
struct SourceName {
  /// The scopes, then the function's own name, each with its template arguments: `gemm<float,4>`.
  std::vector<std::string> parts;
  /// The type of each parameter if it is made of built-in ones, else "". Empty if none is given.
  std::vector<std::string> parameters;
};

/// Reads a name, with or without its parameters. Shell wildcards in it stay as they are.
SourceName read_source_name(std::string_view text);

/// Cuts `text` at white space into names, and leaves out return types and specifiers.
std::vector<std::string> names_in(std::string_view text);

/// Cuts `text` at each of `separators` that no pair of brackets holds. No part is blank.
std::vector<std::string> split_outside_brackets(std::string_view text, std::string_view separators);

/// `symbol` without what nvcc puts before a static kernel's in relocatable code.
std::string_view without_unit_prefix(std::string_view symbol);

/// `void ns::scale<2>(float*)` gives `ns::scale<2>`.
std::string without_signature(std::string name);

/// What c++filt prints.
std::string demangle(std::string_view symbol);

}  // namespace ffmafix
