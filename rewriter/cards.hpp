#pragma once

#include <array>
#include <string_view>

#include "rewriter/policy.hpp"

namespace ffmafix {

/// What a locked card needs. docs/cards.md derives each row from the rates that owners report.
struct CardProfile {
  std::string_view name;
  unsigned sm = 0;
  Rules rules;
  Mode mode = Mode::safe;
};

inline constexpr auto kCardProfiles = std::to_array<CardProfile>({
    {"cmp170hx", 80, {.ffma = true, .dp4a = true}, Mode::throttled},
    {"cmp50hx", 75, {.ffma = true, .dp4a = true}, Mode::throttled},
    {"cmp90hx", 86, {.ffma = false, .dp4a = true}, Mode::throttled},
    {"cmp70hx", 86, {.ffma = false, .dp4a = true}, Mode::throttled},
    {"cmp40hx", 75, {.ffma = false, .dp4a = true}, Mode::throttled},
});

}  // namespace ffmafix
