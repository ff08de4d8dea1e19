#include "rewriter/cubin/attributes.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "rewriter/support/toolkits.hpp"

namespace ffmafix::cubin {
namespace {

enum class Payload {
  opaque,          // holds no code offset
  offsets,         // records of `stride` words, each led by an offset
  branch_targets,  // {branch, 0, n, target[n]}
  annotations,     // {kind, offset}, {kind, offset, length, text} or {kind, length, text}
  unknown,         // named like a list of offsets, but never seen
};

struct Row {
  std::uint8_t code;
  std::string_view name;
  Payload payload;
  unsigned stride = 1;
};

constexpr Row kRows[] = {
    {0x03, "JUMPTABLE_RELOCS", Payload::unknown},
    {0x04, "CTAIDZ_USED", Payload::opaque},
    {0x05, "MAX_THREADS", Payload::opaque},
    {0x0a, "PARAM_CBANK", Payload::opaque},
    {0x0f, "EXTERNS", Payload::opaque},
    {0x10, "REQNTID", Payload::opaque},
    {0x11, "FRAME_SIZE", Payload::opaque},
    {0x12, "MIN_STACK_SIZE", Payload::opaque},
    {0x17, "KPARAM_INFO", Payload::opaque},
    {0x19, "CBANK_PARAM_SIZE", Payload::opaque},
    {0x1b, "MAXREG_COUNT", Payload::opaque},
    {0x1c, "EXIT_INSTR_OFFSETS", Payload::offsets},
    {0x1d, "S2RCTAID_INSTR_OFFSETS", Payload::offsets},
    {0x1e, "CRS_STACK_SIZE", Payload::opaque},
    {0x23, "MAX_STACK_SIZE", Payload::opaque},
    {0x25, "LD_CACHEMOD_INSTR_OFFSETS", Payload::unknown},
    {0x27, "ATOM_SYS_INSTR_OFFSETS", Payload::unknown},
    {0x28, "COOP_GROUP_INSTR_OFFSETS", Payload::offsets},
    {0x29, "COOP_GROUP_MASK_REGIDS", Payload::opaque},
    {0x2b, "WMMA_USED", Payload::opaque},
    {0x2d, "ATOMF16_EMUL_INSTR_OFFSETS", Payload::unknown},
    {0x2e, "ATOM16_EMUL_INSTR_REG_MAP", Payload::offsets, 2},
    {0x2f, "REGCOUNT", Payload::opaque},
    {0x31, "INT_WARP_WIDE_INSTR_OFFSETS", Payload::offsets},
    {0x32, "SHARED_SCRATCH", Payload::opaque},
    {0x34, "INDIRECT_BRANCH_TARGETS", Payload::branch_targets},
    {0x35, "SW2861232_WAR", Payload::opaque},
    {0x36, "SW_WAR", Payload::opaque},
    {0x37, "CUDA_API_VERSION", Payload::opaque},
    {0x38, "NUM_MBARRIERS", Payload::opaque},
    {0x39, "MBARRIER_INSTR_OFFSETS", Payload::offsets, 4},
    {0x3a, "COROUTINE_RESUME_ID_OFFSETS", Payload::unknown},
    {0x3b, "SAM_REGION_STACK_SIZE", Payload::opaque},
    {0x3d, "CTA_PER_CLUSTER", Payload::opaque},
    {0x3e, "EXPLICIT_CLUSTER", Payload::opaque},
    {0x3f, "MAX_CLUSTER_RANK", Payload::opaque},
    {0x40, "INSTR_REG_MAP", Payload::offsets, 3},
    {0x41, "RESERVED_SMEM_USED", Payload::opaque},
    {0x42, "RESERVED_SMEM_0_SIZE", Payload::opaque},
    {0x44, "UNUSED_LOAD_BYTE_OFFSET", Payload::offsets, 2},
    {0x45, "KPARAM_INFO_V2", Payload::opaque},
    {0x46, "SYSCALL_OFFSETS", Payload::offsets},
    {0x47, "SW_WAR_MEMBAR_SYS_INSTR_OFFSETS", Payload::unknown},
    {0x4c, "NUM_BARRIERS", Payload::opaque},
    {0x50, "SPARSE_MMA_MASK", Payload::opaque},
    {0x53, "GEN_ERRBAR_AT_EXIT", Payload::opaque},
    {0x54, "REG_RECONFIG", Payload::opaque},
    {0x55, "ANNOTATIONS", Payload::annotations},
    {0x57, "STACK_CANARY_TRAP_OFFSETS", Payload::offsets},
    {0x59, "LOCAL_CTA_ASYNC_STORE_OFFSETS", Payload::unknown},
    {0x5f, "MERCURY_ISA_VERSION", Payload::opaque},
    {0x66, "LANGUAGE", Payload::opaque},
};

constexpr std::uint8_t kFormatWithPayload = 4;
constexpr std::uint32_t kSpillAnnotation = 1, kInstructionAnnotation = 2, kFunctionAnnotation = 3;
constexpr unsigned kBranchHeaderWords = 3;

const Row* find_row(std::uint8_t code) {
  for (const Row& row : kRows) {
    if (row.code == code) return &row;
  }
  return nullptr;
}

Failure refuse(const Attribute& attribute, const Row* row) {
  const std::string name =
      row != nullptr ? fmt::format("EIATTR_{}", row->name) : fmt::format("{:#04x}", attribute.code);
  return fail(fmt::format("attribute {} may hold code offsets in a form that is not known", name),
              remedy_for_unknown("attribute"));
}

Result<std::vector<std::uint32_t>> annotated_offset_words(const Attribute& attribute,
                                                          const Row* row) {
  std::vector<std::uint32_t> words;
  std::uint64_t next = 0;
  for (; next + 2 <= attribute.word_count(); next += 2) {
    const std::uint32_t kind = attribute.word(next);
    if (kind < kSpillAnnotation || kind > kFunctionAnnotation) break;
    if (kind != kFunctionAnnotation) words.push_back(std::uint32_t(next + 1));
    if (kind == kInstructionAnnotation) ++next;
    if (kind != kSpillAnnotation) next += align_up(attribute.word(next + 1), 4) / 4;
  }
  if (next != attribute.word_count()) return refuse(attribute, row);
  return words;
}

}  // namespace

Result<std::vector<Attribute>> read_attributes(const Section& section) {
  struct Header {
    std::uint8_t format, code;
    std::uint16_t value;
  };
  std::vector<Attribute> records;
  for (std::uint32_t position = 0; position < section.data.size();) {
    const auto header = load<Header>(section.data, position);
    if (!header || header->format == 0 || header->format > kFormatWithPayload) {
      return damaged(fmt::format("{} has a bad record at {:#x}", section.name, position));
    }
    position += sizeof(Header);
    const bool has_payload = header->format == kFormatWithPayload;
    const auto payload = slice(section.data, position, has_payload ? header->value : 0);
    if (!payload) return damaged(fmt::format("{} ends inside a record", section.name));
    records.push_back(
        {header->code, has_payload ? std::uint16_t{0} : header->value, *payload, position});
    position += payload->size();
  }
  return records;
}

Result<std::vector<std::uint32_t>> code_offset_words(const Attribute& attribute) {
  std::vector<std::uint32_t> words;
  const Row* row = find_row(attribute.code);
  if (attribute.payload.empty() || (row != nullptr && row->payload == Payload::opaque))
    return words;
  if (row == nullptr || row->payload == Payload::unknown ||
      attribute.payload.size() % (4 * row->stride) != 0) {
    return refuse(attribute, row);
  }
  if (row->payload == Payload::branch_targets) {
    FFMAFIX_TRY(const std::vector<BranchTable> tables, branch_tables(attribute));
    std::uint32_t next = 0;
    for (const BranchTable& table : tables) {
      words.push_back(next);
      next += kBranchHeaderWords;
      for (std::size_t i = 0; i < table.targets.size(); ++i) words.push_back(next++);
    }
    return words;
  }
  if (row->payload == Payload::annotations) return annotated_offset_words(attribute, row);
  for (std::uint32_t first = 0; first < attribute.word_count(); first += row->stride)
    words.push_back(first);
  return words;
}

Result<std::vector<BranchTable>> branch_tables(const Attribute& attribute) {
  std::vector<BranchTable> tables;
  for (std::size_t next = 0; next < attribute.word_count();) {
    const std::size_t count = attribute.word(next + 2);
    if (next + kBranchHeaderWords + count > attribute.word_count()) {
      return damaged("a list of branch targets is cut short");
    }
    BranchTable& table = tables.emplace_back(BranchTable{attribute.word(next), {}});
    next += kBranchHeaderWords;
    for (std::size_t i = 0; i < count; ++i) table.targets.push_back(attribute.word(next++));
  }
  return tables;
}

}  // namespace ffmafix::cubin
