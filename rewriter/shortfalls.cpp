#include "rewriter/shortfalls.hpp"

#include <fmt/core.h>

#include "rewriter/support/text.hpp"

namespace ffmafix {
namespace {

/// A library has thousands.
std::string listed(const std::set<std::string>& symbols) {
  constexpr std::size_t kMostNamed = 16;
  std::vector<std::string> names(symbols.begin(), symbols.end());
  if (names.size() <= kMostNamed) return join(names, ", ");
  names.resize(kMostNamed);
  return fmt::format("{} and {} more", join(names, ", "), symbols.size() - kMostNamed);
}

}  // namespace

void Shortfalls::add(const Shortfalls& other) {
  for (const auto kind : {&Shortfalls::split, &Shortfalls::sensitive_split, &Shortfalls::external,
                          &Shortfalls::pointer_callers}) {
    (this->*kind).insert((other.*kind).begin(), (other.*kind).end());
  }
}

std::vector<Error> Shortfalls::messages() const {
  std::vector<Error> errors;
  const auto tell = [&](const std::set<std::string>& symbols, const char* cause,
                        const char* remedy) {
    if (!symbols.empty()) errors.push_back({cause + listed(symbols), remedy});
  };
  tell(split, "stock's bits are gone: an earlier rewrite already split FFMAs in ",
       "start from the original file, or compile these again in mode exact or with their names "
       "in --ffmafix-exact");
  tell(sensitive_split,
       "stock's bits are gone, also where this mode keeps them: mode split already split "
       "sensitive FFMAs in ",
       "start from the original file, or compile these again in this mode; mode split accepts "
       "the loss");
  tell(external, "an exact kernel calls functions of another unit, which cannot be reached here: ",
       "name them as exact too, here and where their unit is compiled or rewritten");
  tell(pointer_callers,
       "functions of another unit cannot be reached here, if a pointer leads to them from ",
       "give the device link the same exact kernels: it names each callee that was split");
  return errors;
}

}  // namespace ffmafix
