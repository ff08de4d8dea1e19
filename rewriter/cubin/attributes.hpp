#pragma once

#include "rewriter/cubin/elf.hpp"

namespace ffmafix::cubin {

/// The type of `.nv.info`, and of `.nv.info.NAME`, whose `sh_info` is its code section.
inline constexpr Elf64_Word kInfoSectionType = 0x70000000;

/// The codes that are read by name.
namespace attribute {
inline constexpr std::uint8_t kMaxThreads = 0x05;
inline constexpr std::uint8_t kParameterBank = 0x0a;
inline constexpr std::uint8_t kRequiredThreads = 0x10;
inline constexpr std::uint8_t kFrameSize = 0x11;
inline constexpr std::uint8_t kMinStackSize = 0x12;
inline constexpr std::uint8_t kParameterInfo = 0x17;
inline constexpr std::uint8_t kRegisterCap = 0x1b;
inline constexpr std::uint8_t kMaxStackSize = 0x23;
inline constexpr std::uint8_t kRegisterCount = 0x2f;
inline constexpr std::uint8_t kSharedScratch = 0x32;
inline constexpr std::uint8_t kBranchTargets = 0x34;
inline constexpr std::uint8_t kToolkitVersion = 0x37;
inline constexpr std::uint8_t kSanitize = 0x5c;
}  // namespace attribute

/// One record of an info section.
struct Attribute {
  std::uint8_t code = 0;
  std::uint16_t value = 0;     ///< of a record without a payload
  ByteView payload;            ///< points into the section
  std::uint32_t position = 0;  ///< of the payload, in the section

  std::size_t word_count() const { return payload.size() / 4; }
  std::uint32_t word(std::size_t index) const {
    return load<std::uint32_t>(payload, 4 * index).value_or(0);
  }
};

Result<std::vector<Attribute>> read_attributes(const Section& section);

/// The indices of the payload's words that are offsets into the function's code. Fails, by name, on
/// an attribute whose payload we do not know.
Result<std::vector<std::uint32_t>> code_offset_words(const Attribute& attribute);

/// An indirect branch and its table, from a kBranchTargets attribute.
struct BranchTable {
  std::uint32_t branch = 0;
  std::vector<std::uint32_t> targets;
};

Result<std::vector<BranchTable>> branch_tables(const Attribute& attribute);

}  // namespace ffmafix::cubin
