#pragma once

#include <string>
#include <vector>

#include "rewriter/support/error.hpp"

namespace ffmafix::ptx {

enum class StatementKind {
  directive,
  function_header,
  open_block,
  close_block,
  label,
  instruction
};

struct Statement {
  StatementKind kind = StatementKind::directive;
  std::string_view leading;  ///< the white space and comments before it
  std::string_view text;     ///< with its semicolon, if it has one
  /// A directive's first word, a function's or label's name, or an opcode with its modifiers.
  std::string_view head;
};

/// A function with a body.
struct Function {
  std::string_view name;
  bool is_kernel = false;
  std::size_t first = 0, last = 0;  ///< the statements of its header and of its closing brace
};

/// A PTX file. It points into the text that was read.
struct Module {
  std::string_view target;  ///< "sm_80"
  std::vector<Statement> statements;
  std::vector<Function> functions;
  std::string_view trailing;
};

/// Reads the structure of PTX, but leaves it to ptxas to judge opcodes and types. An error gives
/// the line and the column.
Result<Module> read(std::string_view text);

/// For a module as it was read, the same bytes.
std::string write(const Module& module);

}  // namespace ffmafix::ptx
