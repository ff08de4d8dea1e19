#include "wrapper/cli/command_line.hpp"

#include <algorithm>
#include <cstdio>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "rewriter/support/version.hpp"

namespace ffmafix::cli {
namespace {

constexpr const char* kFooter =
    "Exit status: 0 on success, 1 on a finding, 2 on bad input or a refusal.";

std::string spelling_of(const Option& option) { return "--" + std::string(option.name); }

void declare(CLI::App& app, const Option& option, const std::string& help) {
  const std::string names = (option.name == "output" ? "-o," : "") + spelling_of(option);
  if (option.value_name.empty()) {
    app.add_flag(names)->description(help)->disable_flag_override();
  } else {
    app.add_option(names)->description(help)->type_name(std::string(option.value_name))->take_all();
  }
}

void declare(CLI::App& app, const Operand& operand) {
  CLI::Option* option = app.add_option(std::string(operand.name));
  option->description(std::string(operand.help))->required();
  if (operand.arity != Arity::one) option->expected(1, -1)->allow_extra_args();
}

void declare(CLI::App& parent, const Subcommand& subcommand) {
  CLI::App& app =
      *parent.add_subcommand(std::string(subcommand.name), std::string(subcommand.help));
  for (const Operand& operand : subcommand.operands) declare(app, operand);
  for (const Option& option : subcommand.options) declare(app, option, std::string(option.help));
  for (const Option& option : subcommand.settings) {
    declare(app, option, std::string(option.help) + " [" + variable_of(option) + "]");
  }
}

Invocation invocation_of(const CLI::App& app, const Subcommand& subcommand) {
  Invocation invocation;
  for (const Operand& operand : subcommand.operands) {
    const auto& words = app.get_option(std::string(operand.name))->results();
    invocation.operands.insert(invocation.operands.end(), words.begin(), words.end());
  }
  for (const auto* options : {&subcommand.options, &subcommand.settings}) {
    for (const Option& option : *options) {
      const auto& values = app.get_option(spelling_of(option))->results();
      if (values.empty()) continue;
      invocation.settings[std::string(option.name)] =
          option.value_name.empty() ? std::vector<std::string>{"1"} : values;
    }
  }
  return invocation;
}

bool takes_value(const Subcommand& subcommand, const std::string& word) {
  const auto matches = [&](const Option& option) {
    return !option.value_name.empty() && spelling_of(option) == word;
  };
  return std::ranges::any_of(subcommand.options, matches) ||
         std::ranges::any_of(subcommand.settings, matches);
}

// CLI11 gives a meaning of its own to words such as "[a,b]", "++" and the names of subcommands.
// So it sees a numbered stand-in for each word that is the user's text.
constexpr char kStandInMark = '\0';

std::vector<std::string> with_stand_ins(const std::vector<Subcommand>& subcommands,
                                        const std::vector<std::string>& words) {
  if (words.empty()) return words;
  const auto subcommand = std::ranges::find(subcommands, words.front(), &Subcommand::name);
  if (subcommand == subcommands.end()) return words;
  const bool has_command =
      std::ranges::count(subcommand->operands, Arity::command, &Operand::arity);
  std::vector<std::string> masked = {words.front()};
  bool options_ended = false;
  for (std::size_t i = 1; i < words.size(); ++i) {
    const bool is_option = !options_ended && words[i].starts_with('-') && words[i] != "-";
    if (is_option && words[i] == "--") {
      options_ended = true;
      continue;
    }
    masked.push_back(is_option ? words[i] : kStandInMark + std::to_string(i));
    if (has_command && !is_option && !takes_value(*subcommand, words[i - 1])) options_ended = true;
  }
  return masked;
}

void restore(std::vector<std::string>& values, const std::vector<std::string>& words) {
  for (std::string& value : values) {
    if (value.starts_with(kStandInMark)) value = words[std::stoul(value.substr(1))];
  }
}

Failure usage_error(const CLI::App& app, const std::string& cause) {
  const auto chosen = app.get_subcommands();
  const std::string command = chosen.empty() ? "ffmafix" : "ffmafix " + chosen[0]->get_name();
  return fail(cause, "see `" + command + " --help`");
}

}  // namespace

Result<Parsed> parse_command_line(const std::vector<Subcommand>& subcommands,
                                  const std::vector<std::string>& words) {
  CLI::App app("Finds and removes FFMA instructions in CUDA programs.", "ffmafix");
  app.set_version_flag("--version", "ffmafix " + std::string(version()));
  app.footer(kFooter)->require_subcommand(0, 1);
  for (const Subcommand& subcommand : subcommands) declare(app, subcommand);
  std::vector<std::string> stack = with_stand_ins(subcommands, words);
  std::ranges::reverse(stack);
  try {
    app.parse(stack);
  } catch (const CLI::CallForVersion& request) {
    return std::string(request.what()) + '\n';
  } catch (const CLI::CallForHelp&) {
    return app.help();
  } catch (const CLI::ExtrasError&) {
    std::vector<std::string> extras = app.remaining(true);
    restore(extras, words);
    return usage_error(app, "unexpected argument" + (extras.empty() ? "" : " '" + extras[0] + "'"));
  } catch (const CLI::ParseError& error) {
    return usage_error(app, error.what());
  }
  if (app.get_subcommands().empty()) {
    std::fputs(app.help().c_str(), stdout);
    return fail("no subcommand was given");
  }

  const CLI::App& chosen = *app.get_subcommands().front();
  const Subcommand& subcommand =
      *std::ranges::find(subcommands, chosen.get_name(), &Subcommand::name);
  Invocation invocation = invocation_of(chosen, subcommand);
  restore(invocation.operands, words);
  for (auto& [name, values] : invocation.settings) restore(values, words);
  return Request{&subcommand, std::move(invocation)};
}

}  // namespace ffmafix::cli
