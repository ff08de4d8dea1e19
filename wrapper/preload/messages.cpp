#include "wrapper/preload/messages.hpp"

#include <sys/uio.h>
#include <unistd.h>
#include <xxhash.h>

#include <array>
#include <atomic>

namespace ffmafix::preload {
namespace {

/// Without a lock, which a fork could leave taken. Once the table is full, everything is new.
bool is_new_message(std::string_view prefix, std::string_view text) {
  static std::array<std::atomic<std::uint64_t>, 256> said;
  const std::uint64_t hash =
      XXH3_64bits_withSeed(text.data(), text.size(), XXH3_64bits(prefix.data(), prefix.size())) | 1;
  for (std::atomic<std::uint64_t>& slot : said) {
    std::uint64_t held = 0;
    if (slot.compare_exchange_strong(held, hash)) return true;
    if (held == hash) return false;
  }
  return true;
}

iovec piece(std::string_view text) { return {const_cast<char*>(text.data()), text.size()}; }

}  // namespace

void say(std::string_view prefix, const Error& error) { say_plainly(prefix, describe(error)); }

void say_plainly(std::string_view prefix, std::string_view text) noexcept {
  if (!is_new_message(prefix, text)) return;
  // One write, past the program's own buffers and locks.
  const std::array line = {piece("ffmafix: "), piece(prefix), piece(text), piece("\n")};
  [[maybe_unused]] const ssize_t written = ::writev(STDERR_FILENO, line.data(), line.size());
}

}  // namespace ffmafix::preload
