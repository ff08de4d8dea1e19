#include "wrapper/nvcc/marked_build.hpp"

#include <csignal>

#include <fmt/core.h>

#include "rewriter/support/file.hpp"
#include "rewriter/support/text.hpp"
#include "wrapper/nvcc/fma_marks.hpp"
#include "wrapper/nvcc/plan.hpp"

namespace ffmafix::nvcc {
namespace fs = std::filesystem;
namespace {

/// A command of nvcc's, with the indices of the words that name its input and its output.
struct Repeatable : Step {
  std::size_t input_word = 0, output_word = 0;
};

Result<Repeatable> read_command(const MarkingStep& step, std::string_view input_suffix) {
  Repeatable command{make_command(Role::other, split_words(step.command))};
  command.output_word = command.index_after("-o").value_or(0);
  for (std::size_t index = 0; index < command.output_word; ++index) {
    if (command.words[index].value.ends_with(input_suffix)) command.input_word = index;
  }
  if (command.input_word == 0)
    return fail(fmt::format("'{}' names no {} file before its output", step.command, input_suffix));
  return command;
}

/// Its messages would repeat those of the real step, so they are held back.
Result<process::Finished> repeat(Repeatable command, const MarkingStep& step,
                                 const std::string& input) {
  command.words[command.input_word] = literal(input);
  command.words[command.output_word] = literal(step.output);
  process::Command shell = process::shell(join_words(command.words));
  shell.environment = step.environment;
  shell.environment["TMPDIR"] = step.scratch;
  return process::run(shell);
}

/// cicc writes several files, which must not get marks. It is given copies of all that it names.
Status name_copies(Repeatable& cicc, const MarkingStep& step) {
  for (std::size_t index = 1; index < cicc.words.size(); ++index) {
    const bool is_source_name = cicc.words[index - 1].value.starts_with("--orig_src_");
    if (is_source_name || index == cicc.input_word || index == cicc.output_word) continue;
    FFMAFIX_TRY(const std::string file, expand(cicc.words[index], step.environment));
    if (std::error_code error; !fs::is_regular_file(file, error)) continue;
    const std::string copy =
        fmt::format("{}.{}{}", step.output, index, fs::path(file).extension().string());
    FFMAFIX_TRY(const Bytes contents, read_file(file));
    FFMAFIX_CHECK(write_file(copy, contents));
    cicc.words[index] = literal(copy);
  }
  return {};
}

/// Empty if the source does not compile under the new names.
Result<Bytes> compile_marked(Repeatable cicc, const MarkingStep& step, std::string_view source) {
  const std::string marked_source = step.output + ".ii";
  FFMAFIX_CHECK(write_file(marked_source, as_bytes(mark_calls(source))));
  FFMAFIX_CHECK(name_copies(cicc, step));
  FFMAFIX_TRY(const process::Finished finished, repeat(std::move(cicc), step, marked_source));
  if (const int signal = finished.code - 128; signal > 0 && signal < SIGRTMIN)
    return fail(fmt::format("'cicc' died due to signal {}", signal));
  return finished.code == 0 ? read_file(step.output) : Bytes{};
}

Error lost_in_lto(const Step& cicc) {
  const auto source = cicc.index_after("--orig_src_file_name");
  return {.cause = "after a link with -dlto, an FMA that this file writes may round twice",
          .remedy =
              "compile it without -dlto, name its kernels to the link with --ffmafix-exact, or "
              "accept that with --ffmafix-written-fma=split",
          .file = source ? cicc.words[*source].value : ""};
}

/// Empty if no FMA is marked.
Result<std::string> marked_ptx_of(const Repeatable& cicc, const MarkingStep& step,
                                  std::string_view source, FmaMentions mentions) {
  if (!mentions.calls && !mentions.inline_ptx) return "";
  FFMAFIX_TRY(const Bytes ptx, read_file(step.input));
  if (!may_hold_fma(as_text(ptx))) return "";
  FFMAFIX_TRY(const Bytes twin, mentions.calls ? compile_marked(cicc, step, source) : ptx);
  Result<std::string> marked = mark_ptx(as_text(ptx), as_text(twin), mentions.inline_ptx);
  if (!marked) return in_file(marked.error(), plain_name(step.input));
  return *marked == as_text(ptx) ? "" : std::move(*marked);
}

}  // namespace

Result<std::optional<Error>> make_marked_ptx(const MarkingStep& step) {
  FFMAFIX_TRY(const Repeatable cicc, read_command(step, ".ii"));
  FFMAFIX_TRY(const std::string source_file, expand(cicc.words[cicc.input_word], step.environment));
  FFMAFIX_TRY(const Bytes source, read_file(source_file));
  const FmaMentions mentions = find_fma_mentions(as_text(source));
  if (cicc.has("-lto")) {  // which makes no PTX
    if (mentions.calls || mentions.inline_ptx) return lost_in_lto(cicc);
    return std::nullopt;
  }
  FFMAFIX_TRY(const std::string marked, marked_ptx_of(cicc, step, as_text(source), mentions));
  FFMAFIX_CHECK(write_file(step.output, as_bytes(marked)));
  if (!marked.empty() && cicc.has("-olto")) return lost_in_lto(cicc);
  return std::nullopt;
}

Status make_marked_cubin(const MarkingStep& step) {
  if (std::error_code error; fs::is_empty(step.input, error)) return write_file(step.output, {});
  FFMAFIX_TRY(Repeatable ptxas, read_command(step, ".ptx"));
  FFMAFIX_TRY(const process::Finished finished, repeat(std::move(ptxas), step, step.input));
  if (finished.code == 0) return {};
  return fail(fmt::format("ptxas exits with {} on the copy that marks the written FMAs: {}",
                          finished.code, trim(finished.err)),
              "use mode exact, or let them round twice with --ffmafix-written-fma=split");
}

}  // namespace ffmafix::nvcc
