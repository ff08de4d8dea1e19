#pragma once

#include <array>
#include <atomic>
#include <new>
#include <utility>

#include "wrapper/preload/handlers.hpp"

namespace ffmafix::preload {

/// Whether a function lies in this library.
bool is_ours(const void* function);

/// Tells the user of a load that an exception has ended, and returns `code`.
Code abandon_load(Code code) noexcept;

/// Runs a handler. No exception gets into the program, which may be written in anything.
template <class... Parameters>
Code run_handler(Code (*handler)(Next<Parameters...>, Parameters...), void* next,
                 std::type_identity_t<Parameters>... arguments) noexcept {
  if (next == nullptr) return Code::not_initialised;
  try {
    return handler(reinterpret_cast<Next<Parameters...>>(next), arguments...);
  } catch (const std::bad_alloc&) {
    return abandon_load(Code::out_of_memory);
  } catch (...) {
    return abandon_load(Code::unknown);
  }
}

/// One name may lead to several functions: the driver's, a profiler's, another preloaded library's.
/// Each gets an entry point of its own, so that every chain of calls stays as it was.
template <auto Handler, class = decltype(Handler)>
class Hook;

template <auto Handler, class... Parameters>
class Hook<Handler, Code (*)(Next<Parameters...>, Parameters...)> {
 public:
  /// Null if all entry points are taken.
  static void* in_front_of(void* next) { return claim(next, std::make_index_sequence<kSlots>()); }

 private:
  static constexpr std::size_t kSlots = 16;
  static inline std::array<std::atomic<void*>, kSlots> next_{};

  template <std::size_t Slot>
  static Code enter(Parameters... arguments) {
    return run_handler(Handler, next_[Slot], arguments...);
  }

  template <std::size_t... Slots>
  static void* claim(void* next, std::index_sequence<Slots...> /*all*/) {
    constexpr std::array<Next<Parameters...>, kSlots> kEntries = {&enter<Slots>...};
    for (std::size_t slot = 0; slot < kSlots; ++slot) {
      void* taken = nullptr;
      if (next_[slot].compare_exchange_strong(taken, next) || taken == next) {
        return reinterpret_cast<void*>(kEntries[slot]);
      }
    }
    return nullptr;
  }
};

}  // namespace ffmafix::preload
