#pragma once

#include <cstdint>
#include <map>
#include <set>

namespace ffmafix::check {

/// What a mode promises for the FFMAs of one function. The default promises nothing.
struct Promise {
  bool leaves_none = false;
  bool keeps_all_bits = false;
  /// Otherwise, the offsets of those whose results keep their bits.
  std::set<std::uint32_t> sensitive;

  bool keeps_bits_of(std::uint32_t offset) const {
    return keeps_all_bits || sensitive.contains(offset);
  }
};

/// By section.
using Promises = std::map<std::uint32_t, Promise>;

}  // namespace ffmafix::check
