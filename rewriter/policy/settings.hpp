#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "rewriter/policy/cards.hpp"
#include "rewriter/policy/policy.hpp"

namespace ffmafix {

/// A setting, spelt `--NAME` in ffmafix, `--ffmafix-NAME=` in ffmafix-nvcc and FFMAFIX_NAME in
/// the environment.
struct Option {
  std::string_view name;
  std::string_view value_name;  ///< empty for a switch
  std::string_view help;
  bool repeatable = false;  ///< values add up, and commas separate them; else the last one wins
};

/// The options that every door offers.
std::vector<Option> policy_options();

/// The values that a user gave, by option name, in order and not yet checked.
using Settings = std::map<std::string, std::vector<std::string>, std::less<>>;

/// "FFMAFIX_ALLOW_ARCH"
std::string variable_of(const Option& option);

/// `given`, and for each option that it lacks, that option's variable unless it is empty.
Settings with_environment(Settings given, std::span<const Option> options = policy_options());

/// The last value of an option, or "".
std::string value_of(const Settings& settings, std::string_view name);

/// Whether a switch is on. Fails on a value that means neither on nor off.
Result<bool> switch_value(const Settings& settings, std::string_view name);

/// The values of a repeatable option, one by one.
std::vector<std::string> items_of(const Settings& settings, std::string_view name);

/// The same for patterns of kernels, whose brackets may hold commas.
std::vector<std::string> patterns_of(const Settings& settings, std::string_view name);

/// An option's values as one text, fit for its variable; "" if it has none.
std::string text_of(const Settings& settings, const Option& option);

/// Checks the settings named in `policy_options`. An explicit mode or rule wins over a card's.
Result<Policy> resolve_policy(const Settings& settings);

/// `ffmafix` under XDG_CACHE_HOME, else under ~/.cache. It may not exist yet.
Result<std::filesystem::path> user_cache_folder();

}  // namespace ffmafix
