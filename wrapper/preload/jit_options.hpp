#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <vector>

namespace ffmafix::preload {

/// CUjit_option, as far as ffmafix has to tell them apart.
enum class JitOption : int {
  threads_per_block = 1,
  wall_time = 2,
  info_log = 3,
  info_log_size = 4,
  error_log = 5,
  error_log_size = 6,
  target_from_context = 8,
  target = 9,
  fallback_strategy = 10,
  symbol_names = 17,
  symbol_addresses = 18,
  symbol_count = 19,
};

/// The arrays that the driver takes. It writes its answers, such as a log's length, into `values`.
struct JitOptions {
  unsigned count = 0;
  JitOption* names = nullptr;
  void** values = nullptr;

  std::optional<std::uintptr_t> find(JitOption name) const;
};

/// A copy of options, for a call of our own.
class JitOptionList {
 public:
  explicit JitOptionList(JitOptions given = {}, std::initializer_list<JitOption> left_out = {});

  void add(JitOption name, void* value);
  JitOptions view();

  /// Copies what the driver has answered into the options that were given.
  void answer(JitOptions given) const;

 private:
  std::vector<JitOption> names_;
  std::vector<void*> values_;
};

/// Whether CU_PREFER_PTX asks for PTX where no cubin is for exactly the device's architecture.
bool prefers_ptx(JitOptions options);

/// For the load of a substitute, which is for the device whatever target the program has named. If
/// it was `compiled` with these options, its load must not spoil the compiler's answers.
JitOptionList options_for_substitute(JitOptions given, bool compiled);

}  // namespace ffmafix::preload
