#include "wrapper/nvcc/options.hpp"

#include <algorithm>

#include <fmt/core.h>

namespace ffmafix::nvcc {
namespace {

std::vector<Option> settable_options() {
  std::vector<Option> options = policy_options();
  // It covers more here, and has a row among the wrapper's own.
  std::erase_if(options, [](const Option& option) { return option.name == "strict"; });
  options.insert(options.end(), kWrapperOptions.begin(), kWrapperOptions.end());
  return options;
}

std::vector<Option> all_options() {
  std::vector<Option> options = settable_options();
  options.insert(options.end(), kActions.begin(), kActions.end());
  return options;
}

std::string usage_of(const Option& option) {
  return fmt::format("{}{}{}{}", kOwnPrefix, option.name, option.value_name.empty() ? "" : "=",
                     option.value_name);
}

}  // namespace

Status add_own_option(Settings& settings, std::string_view argument) {
  const std::string_view text = argument.substr(kOwnPrefix.size());
  const std::size_t equals = text.find('=');
  const std::string_view name = text.substr(0, equals);
  const std::string_view value = equals == std::string_view::npos ? "" : text.substr(equals + 1);

  const std::vector<Option> options = all_options();
  const auto option = std::ranges::find(options, name, &Option::name);
  if (option == options.end()) {
    return fail(fmt::format("unknown option '{}'", argument), "see --ffmafix-help");
  }
  if (value.empty() && !option->value_name.empty()) {
    return fail(fmt::format("'{}' needs a value", argument), "write " + usage_of(*option));
  }
  settings[std::string(name)].emplace_back(value.empty() ? "1" : value);
  return {};
}

bool is_on(const Settings& settings, std::string_view name) {
  return switch_value(settings, name).value_or(false);
}

WrittenFma written_fma_of(const Settings& settings) {
  const std::string value = value_of(settings, "written-fma");
  if (value == "exact") return WrittenFma::exact;
  return value == "split" ? WrittenFma::split : WrittenFma::automatic;
}

Status check_values(const Settings& settings) {
  if (const std::string value = value_of(settings, "written-fma");
      written_fma_of(settings) == WrittenFma::automatic && !value.empty() && value != "auto") {
    return fail(fmt::format("'{}' is no value for {}written-fma", value, kOwnPrefix),
                "use auto, exact or split");
  }
  for (const Option& option : all_options()) {
    if (!option.value_name.empty() || switch_value(settings, option.name)) continue;
    const std::string value = value_of(settings, option.name);
    return fail(fmt::format("'{}' is no value for {}", value, usage_of(option)), "use 1 or 0");
  }
  return {};
}

std::vector<std::string> output_options(const Settings& settings) {
  std::vector<std::string> arguments;
  for (const Option& option : settable_options()) {
    const std::string value = text_of(settings, option);
    if (value.empty() || option.name == "nvcc" || option.name == "report") continue;
    arguments.push_back(fmt::format("{}{}={}", kOwnPrefix, option.name, value));
  }
  return arguments;
}

std::string help_text() {
  std::string text =
      "Usage: ffmafix-nvcc [--ffmafix-OPTION...] NVCC-ARGUMENTS...\n"
      "Does all that nvcc does, and leaves no FFMA in the device code.\n\n"
      "Settings, each with its variable; the command line wins:\n";
  for (const Option& option : settable_options()) {
    text +=
        fmt::format("  {:<34}{}\n      {}\n", usage_of(option), variable_of(option), option.help);
  }
  text += "\nInstead of compiling:\n";
  for (const Option& option : kActions) {
    text += fmt::format("  {}\n      {}\n", usage_of(option), option.help);
  }
  return text + "\nEvery other argument is nvcc's: see --help.\n";
}

}  // namespace ffmafix::nvcc
