#include "wrapper/nvcc/plan.hpp"

#include <algorithm>
#include <cctype>

#include "rewriter/support/text.hpp"

namespace ffmafix::nvcc {
namespace {

constexpr std::string_view kMark = "#$ ";
constexpr std::string_view kRemove = "rm ";
constexpr std::string_view kFilter = "-- Filter Dependencies --";
constexpr std::string_view kFilterInto = "-- Filter Dependencies -- > ";

struct Tool {
  std::string_view program;
  Role role;
};
constexpr Tool kTools[] = {{"cudafe++", Role::cudafe}, {"cicc", Role::cicc},
                           {"ptxas", Role::ptxas},     {"tileiras", Role::tileiras},
                           {"nvlink", Role::nvlink},   {"fatbinary", Role::fatbinary},
                           {"nvprune", Role::nvprune}};

std::string_view file_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

bool is_assignment(std::string_view text) {
  const auto end =
      std::ranges::find_if(text, [](unsigned char c) { return std::isalnum(c) == 0 && c != '_'; });
  return end != text.begin() && end != text.end() && *end == '=';
}

/// The host's programs go by any name, so their options tell them apart.
Role role_of(const Step& command) {
  if (command.words.empty()) return Role::other;
  const Tool* tool = std::ranges::find(kTools, file_name(command.words[0].value), &Tool::program);
  if (tool != std::end(kTools)) return tool->role;
  if (command.has("-Wl,--start-group")) return Role::host_link;
  if (command.has("-x") && command.has("-E")) return Role::preprocess;
  if (command.has("-x") && command.has("-c")) return Role::host_compile;
  if (command.index_after("cr")) return Role::archive;
  return Role::other;
}

Step parse_step(const std::string& text) {
  if (is_assignment(text)) return {Role::assignment, text};
  // These two name their file without quotes, whatever it holds.
  if (text.starts_with(kRemove)) return make_removal(text.substr(kRemove.size()));
  if (text.starts_with(kFilterInto)) {
    return {Role::dependencies, text, {literal(text.substr(kFilterInto.size()))}};
  }
  if (text.starts_with(kFilter)) return {Role::dependencies, text};
  Step command{Role::other, text, split_words(text)};
  command.role = role_of(command);
  return command;
}

/// Whether an argument with a newline in it carries `step` on to the next line.
bool is_unfinished(const Step& step) {
  const bool is_shell_text = step.role != Role::removal && step.role != Role::dependencies &&
                             (step.role != Role::assignment || step.text.starts_with("NVCC_"));
  return is_shell_text && ends_inside_quotes(step.text);
}

}  // namespace

bool Step::has(std::string_view word) const {
  return std::ranges::find(words, word, &Word::value) != words.end();
}

std::optional<std::size_t> Step::index_after(std::string_view option) const {
  for (std::size_t index = words.size(); index-- > 1;) {
    if (words[index - 1].value == option) return index;
  }
  return std::nullopt;
}

std::optional<std::size_t> Step::index_of_prefix(std::string_view prefix) const {
  for (std::size_t index = words.size(); index-- > 0;) {
    if (words[index].value.starts_with(prefix)) return index;
  }
  return std::nullopt;
}

std::string Step::after_prefix(std::string_view prefix) const {
  const auto index = index_of_prefix(prefix);
  return index ? words[*index].value.substr(prefix.size()) : "";
}

const Word* Step::output() const {
  if (role == Role::user_program) return nullptr;
  if (is_own_filter(role)) return &words.back();
  const auto index = index_after(role == Role::archive ? "cr" : "-o");
  return index ? &words[*index] : nullptr;
}

Step make_command(Role role, Words words) { return {role, join_words(words), std::move(words)}; }

Step make_removal(const std::string& file) {
  return {Role::removal, std::string(kRemove) + file, {literal(file)}};
}

Plan parse_plan(std::string_view text) {
  Plan plan;
  if (text.ends_with('\n')) text.remove_suffix(1);
  if (text.empty()) return plan;
  for (const std::string& line : split(text, '\n')) {
    if (line.starts_with(kMark)) {
      plan.steps.push_back(parse_step(line.substr(kMark.size())));
    } else if (!plan.steps.empty() && is_unfinished(plan.steps.back())) {
      plan.steps.back() = parse_step(plan.steps.back().text + '\n' + line);
    } else {
      plan.messages += line + '\n';
    }
  }
  return plan;
}

std::string printed(const Step& step) { return std::string(kMark) + step.text + '\n'; }

std::string plain_name(std::string_view path) {
  const std::string_view name = file_name(path);
  const std::size_t end = name.find('_', name.find('-'));
  const bool temporary = name.starts_with("tmpxft_") && end != std::string_view::npos;
  return std::string(temporary ? name.substr(end + 1) : name);
}

}  // namespace ffmafix::nvcc
