#include "rewriter/emulator/program.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "rewriter/cubin/target.hpp"
#include "rewriter/emulator/operations.hpp"
#include "rewriter/isa/print.hpp"

namespace ffmafix::emulator {
namespace {

enum RelocationType : std::uint32_t {
  kData64 = 0x02,
  kGlobal64 = 0x04,
  kLowHalf = 0x38,
  kHighHalf = 0x39,
  kCall = 0x3a,
  kYieldOpcode = 0x44,
  kYieldPredicate = 0x45,
  kWideCall = 0x4b,
};

bool holds_variables(const cubin::Section& section) {
  return section.name.starts_with(".nv.global") || section.name.starts_with(".nv.constant");
}

Failure unknown_relocation(std::uint32_t type) {
  return fail(fmt::format("the emulator lacks relocation {:#x}", type),
              "if this is -rdc code, link it first with nvcc -dlink");
}

Status patch_immediate(isa::Instruction& instruction, const cubin::Relocation& relocation,
                       std::uint64_t symbol_address) {
  // These let the driver turn a YIELD into a NOP. Here it stays.
  if (relocation.type == kYieldOpcode || relocation.type == kYieldPredicate) return {};
  const auto immediate =
      std::ranges::find(instruction.operands, isa::OperandKind::integer, &isa::Operand::kind);
  if (immediate == instruction.operands.end()) return unknown_relocation(relocation.type);
  const std::uint64_t value = symbol_address + relocation.addend.value_or(immediate->value);
  switch (relocation.type) {
    case kLowHalf: immediate->value = std::uint32_t(value); return {};
    case kHighHalf: immediate->value = value >> 32; return {};
    case kCall:
    case kWideCall: immediate->value = value; return {};
    default: return unknown_relocation(relocation.type);
  }
}

}  // namespace

Result<Program> Program::load(ByteView cubin, std::string_view kernel, Memory& memory) {
  Program program;
  FFMAFIX_TRY(program.cubin_, cubin::read(cubin));
  FFMAFIX_TRY(const cubin::Target target, cubin::target_of(program.cubin_));
  if (!isa::arch_of(target.sm)) {
    return fail("the emulator cannot run " + target.name(), "compile for one of sm_70 to sm_90");
  }
  program.arch_ = *isa::arch_of(target.sm);
  FFMAFIX_TRY(program.symbols_, cubin::read_symbols(program.cubin_));
  FFMAFIX_TRY(program.kernel_, find_kernel(program.cubin_, program.symbols_, kernel));
  FFMAFIX_CHECK(program.map_sections(kernel, memory));
  for (const cubin::Section& section : program.cubin_.sections) {
    if (cubin::is_relocation_table(section)) FFMAFIX_CHECK(program.relocate(section, memory));
  }
  program.steps_.resize(program.cubin_.sections.size());
  return program;
}

Status Program::map_sections(std::string_view kernel, Memory& memory) {
  for (const cubin::Section& section : cubin_.sections) {
    Bytes contents;
    if (holds_variables(section)) {
      if (section.header.sh_size > kMaxMemoryBytes - memory.size()) {
        return fail("its variables take more than the emulator's 128 MiB",
                    "test with smaller ones");
      }
      contents = section.data;
      contents.resize(section.header.sh_size);
    }
    const std::uint64_t address = memory.add(std::move(contents));
    for (std::size_t bank = 0; bank < banks_.size() && holds_variables(section); ++bank) {
      const std::string name = fmt::format(".nv.constant{}", bank);
      if (section.name == name || section.name == fmt::format("{}.{}", name, kernel)) {
        banks_[bank] = address;
      }
    }
  }
  return {};
}

Status Program::relocate(const cubin::Section& table, Memory& memory) {
  if (table.header.sh_info >= cubin_.sections.size()) return cubin::damaged("a stray relocation");
  const cubin::Section& section = cubin_.sections[table.header.sh_info];
  if (!cubin::is_code(section) && !holds_variables(section)) return {};
  const std::uint64_t base = address_in(kFirstSectionRegion + table.header.sh_info);
  FFMAFIX_TRY(const auto relocations, cubin::read_relocations(table));
  for (const cubin::Relocation& relocation : relocations) {
    if (relocation.symbol >= symbols_.size()) return cubin::damaged("a stray relocation");
    const cubin::Symbol& symbol = symbols_[relocation.symbol];
    const std::uint64_t address =
        symbol.section == 0 ? address_in(kDriverRegion, relocation.symbol)
                            : address_in(kFirstSectionRegion + symbol.section, symbol.value);
    if (cubin::is_code(section)) {
      patches_[base + relocation.offset] = {relocation, address};
      continue;
    }
    if (relocation.type != kData64 && relocation.type != kGlobal64) {
      return unknown_relocation(relocation.type);
    }
    const auto in_place = ffmafix::load<std::uint64_t>(memory.region(base), relocation.offset);
    if (!in_place) return cubin::damaged("a stray relocation");
    store(memory.region(base), relocation.offset, address + relocation.addend.value_or(*in_place));
  }
  return {};
}

Result<Step> Program::decode_step(std::uint64_t address, isa::Word word) const {
  std::optional<isa::Instruction> instruction = isa::decode(arch_, word);
  const std::optional<isa::Effects> effects = isa::decode_effects(arch_, word);
  const Handler handler = instruction && effects ? find_handler(*instruction) : nullptr;
  if (handler == nullptr) return lacks_instruction(isa::print(arch_, word, offset_of(address)));
  if (const auto patch = patches_.find(address); patch != patches_.end()) {
    FFMAFIX_CHECK(
        patch_immediate(*instruction, patch->second.relocation, patch->second.symbol_address));
  }
  return Step{address, word, std::move(*instruction), *effects, handler};
}

Result<const Step*> Program::step_at(std::uint64_t address) {
  const std::size_t section = region_of(address) - kFirstSectionRegion;
  const std::size_t index = offset_of(address) / isa::kWordBytes;
  if (section < steps_.size() && steps_[section].empty() &&
      cubin::is_code(cubin_.sections[section])) {
    steps_[section].resize(cubin_.sections[section].data.size() / isa::kWordBytes);
  }
  if (section >= steps_.size() || index >= steps_[section].size() ||
      address % isa::kWordBytes != 0) {
    return fail("a thread has left the code");
  }
  std::unique_ptr<Step>& step = steps_[section][index];
  if (!step) {
    const auto word = ffmafix::load<isa::Word>(cubin_.sections[section].data, offset_of(address));
    FFMAFIX_TRY(Step decoded, decode_step(address, *word));
    step = std::make_unique<Step>(std::move(decoded));
  }
  return step.get();
}

std::string_view Program::function_at(std::uint64_t address) const {
  if (region_of(address) == kDriverRegion && offset_of(address) < symbols_.size()) {
    return symbols_[offset_of(address)].name;
  }
  const std::size_t section = region_of(address) - kFirstSectionRegion;
  if (section >= cubin_.sections.size() || !cubin::is_code(cubin_.sections[section])) return {};
  return cubin::function_name(cubin_.sections[section]);
}

}  // namespace ffmafix::emulator
