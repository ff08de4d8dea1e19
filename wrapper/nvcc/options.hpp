#pragma once

#include <array>
#include <string>

#include "rewriter/policy/settings.hpp"

namespace ffmafix::nvcc {

inline constexpr std::string_view kOwnPrefix = "--ffmafix-";

/// The settings that only the wrapper has, beside `policy_options`.
inline constexpr auto kWrapperOptions = std::to_array<Option>({
    {"nvcc", "PROGRAM", "the real nvcc; else the one on PATH, CUDA_HOME or CUDA_PATH"},
    {"report", "FILE", "write what was rewritten as JSON; a folder gets one file per output"},
    {"written-fma", "HOW",
     "an fmaf rounds once: auto (except in sums and polynomials), exact (always) or split"},
    {"keep-ptx", "", "keep embedded PTX, from which the driver can bring FFMA back"},
    {"strict", "",
     "fail on unsupported architectures, FFMA in a link input and output that is compiled later"},
    {"substitute", "FILE", "use this cubin in place of the generated one; repeatable", true},
});

/// Options that ask for something other than a compilation. They have no variable.
inline constexpr auto kActions = std::to_array<Option>({
    {"step", "STEP", "run one of our lines of a printed plan"},
    {"version", "", "print all that decides the output: our version, the settings and nvcc's"},
    {"help", "", "print this text"},
});

/// Adds one argument that starts with kOwnPrefix to `settings`.
Status add_own_option(Settings& settings, std::string_view argument);

/// Whether a switch is given, bare or as 1, true, yes or on.
bool is_on(const Settings& settings, std::string_view name);

/// What `safe` and `throttled` do with an FMA that the programmer wrote.
enum class WrittenFma { automatic, exact, split };
WrittenFma written_fma_of(const Settings& settings);

/// Refuses a switch that is neither on nor off, and an unknown value of `written-fma`.
Status check_values(const Settings& settings);

/// The arguments that give another ffmafix-nvcc the settings which decide our output.
std::vector<std::string> output_options(const Settings& settings);

std::string help_text();

}  // namespace ffmafix::nvcc
