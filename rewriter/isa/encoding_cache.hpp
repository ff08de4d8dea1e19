#pragma once

#include <atomic>

#include "rewriter/isa/instruction.hpp"

namespace ffmafix::isa {

/// The words that `encode` has found. Rules ask for the same few again and again, since fragments
/// have stand-ins for registers. An entry is written once and never replaced, so threads share the
/// cache without a lock, and once it is full it takes no more.
class EncodingCache {
 public:
  /// All of a request, packed. One with names or with many suffixes is not cached.
  class Key {
   public:
    constexpr Key() = default;
    Key(Arch arch, const Mnemonic& mnemonic, std::span<const Operand> operands);

   private:
    friend class EncodingCache;
    static constexpr std::size_t kMostOperands = 7;

    void append(std::uint64_t part);
    bool operator==(const Key& other) const;

    std::array<std::uint64_t, 2 * (kMostOperands + 1)> parts_{};
    std::uint64_t hash_ = 0;
    std::size_t size_ = 0;  ///< 0 if the request does not fit
  };

  /// Null if it is not known.
  const Word* find(const Key& key) const;
  void insert(const Key& key, Word word);

 private:
  enum class State : std::uint8_t { empty, being_written, ready };
  struct Entry {
    std::atomic<State> state{};
    Word word = 0;
    Key key;
  };
  static constexpr unsigned kIndexBits = 9, kProbes = 4;

  static std::size_t slot_of(const Key& key) { return key.hash_ >> (64 - kIndexBits); }

  std::array<Entry, (1 << kIndexBits) + kProbes> entries_{};
};

}  // namespace ffmafix::isa
