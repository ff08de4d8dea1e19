#pragma once

#include <optional>
#include <random>
#include <string>

#include "rewriter/support/bytes.hpp"

namespace ffmafix::check {

enum class Fault {
  operand,
  modifier,
  guard,
  stall,
  wait_mask,
  branch,
  table_entry,
  attribute,
  register_count
};
inline constexpr const char* kFaultNames[] = {"operand",     "modifier",  "guard",
                                              "stall",       "wait mask", "branch",
                                              "table entry", "attribute", "register count"};

struct Planted {
  Bytes cubin;
  std::string description;
};

/// `cubin` with one fault of this kind in a seeded place, if it has a place for one.
std::optional<Planted> plant(ByteView cubin, Fault fault, std::mt19937& dice);

}  // namespace ffmafix::check
