#include "wrapper/nvcc/arguments.hpp"

#include <algorithm>
#include <cstdlib>
#include <span>
#include <thread>

#include <fmt/core.h>

#include "rewriter/support/file.hpp"
#include "rewriter/support/text.hpp"
#include "wrapper/nvcc/nvcc_options.hpp"
#include "wrapper/nvcc/options.hpp"
#include "wrapper/nvcc/words.hpp"

namespace ffmafix::nvcc {
namespace fs = std::filesystem;
namespace {

constexpr unsigned kDeepestOptionsFile = 16;

bool is_number(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

/// An option of kNvccOptions at the front of some words.
struct Match {
  std::string_view name;  ///< empty for any other word
  std::string value;
  std::size_t word_count = 1;
};

Match match_option(std::span<const Word> words) {
  const std::string& word = words.front().value;
  if (word.starts_with("-t") && is_number(word.substr(2))) return {"-t", word.substr(2)};
  const std::size_t equals = word.find('=');
  const std::string_view name = std::string_view(word).substr(0, equals);
  for (const NvccOption& option : kNvccOptions) {
    if (name != option.name && name != option.long_name) continue;
    if (equals != std::string::npos) return {option.name, word.substr(equals + 1)};
    if (option.takes == Takes::nothing) return {option.name};
    if (words.size() > 1) return {option.name, words[1].value, 2};
  }
  return {};
}

/// A dry run would garble the plan for -t and log times of zero for -time.
bool is_carried_out_by_us(const Match& match) {
  return (match.name == "-t" && is_number(match.value)) || match.name == "-time";
}

/// Walks the sources of arguments in nvcc's order, and returns of each what nvcc is to see.
class Reader {
 public:
  Reader(Arguments& arguments, fs::path scratch)
      : arguments_(arguments), scratch_(std::move(scratch)) {}

  Result<Words> read(std::span<const Word> words, unsigned depth = 0) {
    Words kept;
    while (!words.empty()) {
      const Match match = match_option(words);
      FFMAFIX_TRY(const Words replacement, read_one(words.first(match.word_count), match, depth));
      kept.insert(kept.end(), replacement.begin(), replacement.end());
      words = words.subspan(match.word_count);
    }
    return kept;
  }

  Status read_variable(const std::string& name) {
    FFMAFIX_TRY(const std::optional<std::string> edited, read_text(process::variable(name), 0));
    if (edited) arguments_.environment[name] = edited->empty() ? std::nullopt : edited;
    return {};
  }

 private:
  Result<Words> read_one(std::span<const Word> words, const Match& match, unsigned depth) {
    const std::string& first = words.front().value;
    if (first.starts_with(kOwnPrefix)) {
      FFMAFIX_CHECK(add_own_option(arguments_.settings, first));
      return Words{};
    }
    if (first == "-") {
      arguments_.standard_input = scratch_ / "stdin";
      return Words{double_quoted(arguments_.standard_input)};
    }
    if (!match.name.empty()) arguments_.seen[std::string(match.name)].push_back(match.value);
    if (is_carried_out_by_us(match)) return Words{};
    if (match.name == "-optf" && depth < kDeepestOptionsFile) {
      FFMAFIX_TRY(const std::string files, read_options_files(match.value, depth + 1));
      if (files != match.value) return Words{literal("-optf"), double_quoted(files)};
    }
    return Words(words.begin(), words.end());
  }

  /// The text that is left, if anything had to change.
  Result<std::optional<std::string>> read_text(std::string_view text, unsigned depth) {
    const Words words = split_words(text, Syntax::options_file);
    FFMAFIX_TRY(const Words kept, read(words, depth));
    if (std::ranges::equal(words, kept, {}, &Word::spelling, &Word::spelling)) return std::nullopt;
    return join_words(kept);
  }

  /// The list of files, with edited copies in place of those that had to change.
  Result<std::string> read_options_files(std::string_view list, unsigned depth) {
    std::vector<std::string> files = split(list, ',');
    for (std::string& file : files) {
      const Result<Bytes> contents = read_file(file);
      if (!contents) continue;
      // nvcc would take a byte order mark and the first option for the name of an input.
      std::string_view text = as_text(*contents);
      const bool is_marked = text.starts_with(kByteOrderMark);
      if (is_marked) text.remove_prefix(kByteOrderMark.size());
      FFMAFIX_TRY(const std::optional<std::string> edited, read_text(text, depth));
      // A pipe cannot be read a second time.
      if (!edited && !is_marked && fs::is_regular_file(file)) continue;
      file = scratch_ / fmt::format("options-{}", ++copies_);
      FFMAFIX_CHECK(write_file(file, as_bytes(edited ? *edited : text)));
    }
    return join(files, ",");
  }

  Arguments& arguments_;
  fs::path scratch_;
  unsigned copies_ = 0;
};

/// Adds what follows each `prefix` in `text`: "80" for "compute_" in "[compute_80,sm_86]".
void add_targets(std::vector<std::string>& targets, std::string_view text,
                 std::string_view prefix) {
  for (std::size_t at = text.find(prefix); at != std::string_view::npos; at = text.find(prefix)) {
    text.remove_prefix(at + prefix.size());
    targets.emplace_back(text.substr(0, text.find_first_not_of("0123456789af")));
  }
}

}  // namespace

std::vector<std::string> Arguments::all(std::string_view option) const {
  const auto found = seen.find(option);
  return found == seen.end() ? std::vector<std::string>{} : found->second;
}

std::vector<std::string> Arguments::ptx_targets() const {
  std::vector<std::string> targets;
  for (const std::string& specification : all("-gencode")) {
    const std::size_t start = specification.find("code=");
    if (start == std::string::npos) continue;
    const std::string_view codes = std::string_view(specification).substr(start);
    add_targets(targets, codes.substr(0, codes.find("arch=")), "compute_");
  }
  for (const std::string& codes : all("-code")) add_targets(targets, codes, "compute_");
  if (!has("-code")) {
    add_targets(targets, last("-arch"), "compute_");
    add_targets(targets, last("-arch"), "sm_");
  }
  return targets;
}

unsigned Arguments::threads() const {
  if (!is_number(last("-t"))) return 1;
  const unsigned long wanted = std::strtoul(last("-t").c_str(), nullptr, 10);
  constexpr unsigned long kMost = 1024;
  return std::clamp(wanted == 0 ? std::thread::hardware_concurrency() : wanted, 1UL, kMost);
}

Result<Arguments> read_arguments(const std::vector<std::string>& command_line,
                                 const fs::path& scratch) {
  Words words;
  for (const std::string& argument : command_line) words.push_back(literal(argument));

  Arguments arguments;
  Reader reader(arguments, scratch);
  FFMAFIX_CHECK(reader.read_variable("NVCC_PREPEND_FLAGS"));
  FFMAFIX_TRY(const Words kept, reader.read(words));
  FFMAFIX_CHECK(reader.read_variable("NVCC_APPEND_FLAGS"));
  for (const Word& word : kept) arguments.for_nvcc.push_back(word.value);
  arguments.settings = with_environment(with_environment(arguments.settings), kWrapperOptions);
  FFMAFIX_CHECK(check_values(arguments.settings));
  return arguments;
}

}  // namespace ffmafix::nvcc
