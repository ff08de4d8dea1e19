#include "rewriter/ir/module.hpp"

#include <algorithm>

#include "rewriter/cubin/target.hpp"

namespace ffmafix::ir {
namespace {

namespace attribute = cubin::attribute;

CodeSection* find_code(Module& module, std::uint32_t index) {
  const auto found = module.code.find(index);
  return found == module.code.end() ? nullptr : &found->second;
}

void index_symbols(Module& module) {
  for (std::uint32_t i = 0; i < module.symbols.size(); ++i) {
    const cubin::Symbol& symbol = module.symbols[i];
    CodeSection* code = find_code(module, symbol.section);
    if (code == nullptr) continue;
    code->symbols.push_back(i);
    if (symbol.type != STT_FUNC || symbol.value != 0 || code->linkage == Linkage::kernel) continue;
    if (symbol.binding != STB_LOCAL) code->linkage = Linkage::exported;
    if (symbol.is_kernel) code->linkage = Linkage::kernel;
  }
}

/// The module's own info section has records of a function's symbol and a value.
void index_resource(Module& module, std::uint32_t info, const cubin::Attribute& record) {
  if (record.word_count() != 2 || record.word(0) >= module.symbols.size()) return;
  const cubin::Symbol& symbol = module.symbols[record.word(0)];
  CodeSection* code = find_code(module, symbol.section);
  if (code == nullptr || symbol.value != 0) return;
  const AttributeField field{info, record.position + 4};
  if (record.code == attribute::kFrameSize) code->frame_size = field;
  if (record.code == attribute::kMinStackSize) code->stack_size = field;
  if (record.code == attribute::kRegisterCount) {
    code->register_count = field;
    code->resources.register_count = record.word(1);
  }
}

void read_limit(Resources& resources, const cubin::Attribute& record) {
  resources.has_shared_scratch |= record.code == attribute::kSharedScratch;
  if (record.code == attribute::kRegisterCap && record.value != 0) {
    resources.register_cap = std::min<unsigned>(resources.register_cap, record.value);
  }
  if (record.code == attribute::kMaxThreads || record.code == attribute::kRequiredThreads) {
    const double threads = 1.0 * record.word(0) * record.word(1) * record.word(2);
    if (threads > 0 && threads < resources.max_threads) resources.max_threads = unsigned(threads);
  }
}

Status index_section(Module& module, std::uint32_t index) {
  const cubin::Section& section = module.file.sections[index];
  CodeSection* owner = find_code(module, section.header.sh_info);
  if (section.header.sh_type == cubin::kInfoSectionType) {
    FFMAFIX_TRY(const auto records, cubin::read_attributes(section));
    if (owner != nullptr) owner->info_sections.push_back(index);
    for (const cubin::Attribute& record : records) {
      if (owner != nullptr) read_limit(owner->resources, record);
      index_resource(module, index, record);
      module.sanitized |= record.code == attribute::kSanitize;
      if (record.code == attribute::kToolkitVersion)
        module.toolkit = std::max(module.toolkit, {record.word(0) / 10, record.word(0) % 10});
    }
  } else if (owner != nullptr && cubin::is_relocation_table(section)) {
    owner->relocation_tables.push_back(index);
  } else if (owner != nullptr && section.name.starts_with(".nv.constant2")) {
    owner->constant_banks.push_back(index);
  }
  return {};
}

}  // namespace

Result<Module> index_module(cubin::Cubin file, isa::Arch arch) {
  Module module;
  module.file = std::move(file);
  module.arch = arch;
  module.unoptimised = cubin::find_section(module.file, ".nv_debug_info_reg_sass").has_value();
  FFMAFIX_TRY(module.symbols, cubin::read_symbols(module.file));
  const auto& sections = module.file.sections;
  for (std::uint32_t i = 0; i < sections.size(); ++i) {
    if (!cubin::is_code(sections[i])) continue;
    if (sections[i].data.size() % isa::kWordBytes != 0) {
      return cubin::damaged(sections[i].name + " ends inside an instruction");
    }
    module.code[i] = {
        .index = i,
        .resources = {.register_count = sections[i].header.sh_info >> kInfoRegisterShift}};
  }
  index_symbols(module);
  for (std::uint32_t i = 0; i < sections.size(); ++i) FFMAFIX_CHECK(index_section(module, i));
  return module;
}

Result<std::vector<cubin::BranchTable>> branch_tables(const Module& module,
                                                      const CodeSection& code) {
  std::vector<cubin::BranchTable> all;
  for (const std::uint32_t info : code.info_sections) {
    FFMAFIX_TRY(const auto records, cubin::read_attributes(module.file.sections[info]));
    for (const cubin::Attribute& record : records) {
      if (record.code != attribute::kBranchTargets) continue;
      FFMAFIX_TRY(const auto tables, cubin::branch_tables(record));
      all.insert(all.end(), tables.begin(), tables.end());
    }
  }
  return all;
}

}  // namespace ffmafix::ir
