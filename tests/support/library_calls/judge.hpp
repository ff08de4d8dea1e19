#pragma once

#include <functional>

#include "rewriter/policy/policy.hpp"
#include "tests/support/library_calls/generator.hpp"

namespace ffmafix::test::library_calls {

/// Runs a kernel, in the emulator or on a GPU, with `out` as its records.
using Device = std::function<void(ByteView cubin, const Launch& launch, std::vector<Record>& out)>;

void run_in_emulator(ByteView cubin, const Launch& launch, std::vector<Record>& out);

/// A generated program, compiled with one toolkit and one set of flags.
struct Batch {
  Program program;
  std::vector<std::string> flags;
  std::vector<std::pair<std::string, Bytes>> cubins;  ///< by target
  Bytes alone;                                        ///< for the first target
};

/// The flags that the `index`th batch of a sweep is compiled with.
std::vector<std::string> flags_of_batch(std::size_t index);

Batch compile_batch(const Toolkit& toolkit, Program program, const std::vector<std::string>& flags,
                    const std::vector<std::string>& targets);

struct Counts {
  std::size_t sites = 0;     ///< call sites that ran, counted once for each target
  std::size_t distinct = 0;  ///< different calls, by function, arguments and result
  std::size_t measured = 0;  ///< those with a finite error and a result that is a normal number
  /// Those that keep the promise only because stock is as far off in the same place: the compiler
  /// has folded the call, or fused its argument into it.
  std::size_t excused = 0;

  Counts& operator+=(const Counts& other);
  std::string summary() const;
  /// Why a sweep without complaints would show too little; empty if it shows enough.
  std::string lack_of_evidence(std::size_t wanted_sites) const;
};

struct Findings : Counts {
  std::string complaints;  ///< a line for each site, target and mode that breaks the promise
};

inline constexpr Mode kPromisingModes[] = {Mode::safe, Mode::throttled};

/// Holds every call in the batch, as rewritten in each mode, to the promise of `safe`, on the
/// arguments that it received. Errors are against MPFR. Stock's bits and worst error are those of
/// the function alone. That error is sampled, so the bound is no wider than the promised one.
Findings judge(const Batch& batch, std::span<const Mode> modes, const Device& device);

}  // namespace ffmafix::test::library_calls
