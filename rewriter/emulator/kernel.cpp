#include "rewriter/emulator/kernel.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "rewriter/cubin/attributes.hpp"
#include "rewriter/cubin/target.hpp"

namespace ffmafix::emulator {
namespace {

constexpr std::uint32_t kMaxSharedBytes = 228 << 10, kMaxStackBytes = 512 << 10;
constexpr std::uint32_t kUnknownStack = ~0U;

void note_own_attribute(const cubin::Attribute& attribute, Kernel& kernel) {
  namespace code = cubin::attribute;
  if (attribute.code == code::kParameterBank) {
    kernel.parameter_base = attribute.word(1) & 0xffff;
  } else if (attribute.code == code::kMaxThreads) {
    kernel.max_threads = std::min<std::uint64_t>(
        kernel.max_threads, 1ULL * attribute.word(0) * attribute.word(1) * attribute.word(2));
  } else if (attribute.code == code::kParameterInfo) {
    const std::size_t ordinal = attribute.word(1) & 0xffff;
    kernel.parameters.resize(std::max(kernel.parameters.size(), ordinal + 1));
    kernel.parameters[ordinal] = {attribute.word(1) >> 16, attribute.word(2) >> 18};
  }
}

void note_module_attribute(const cubin::Attribute& attribute, Kernel& kernel) {
  if (attribute.code == cubin::attribute::kRegisterCount) kernel.registers = attribute.word(1);
  if (attribute.code == cubin::attribute::kMinStackSize && attribute.word(1) != kUnknownStack) {
    kernel.stack_bytes = attribute.word(1);
  }
}

}  // namespace

Result<Kernel> find_kernel(const cubin::Cubin& cubin, const std::vector<cubin::Symbol>& symbols,
                           std::string_view name) {
  const auto symbol = std::ranges::find_if(
      symbols, [&](const cubin::Symbol& each) { return each.is_kernel && each.name == name; });
  if (symbol == symbols.end())
    return fail(fmt::format("there is no kernel \"{}\"", printable(name)));
  if (symbol->section >= cubin.sections.size() ||
      !cubin::is_code(cubin.sections[symbol->section])) {
    return cubin::damaged("a kernel has no code");
  }
  Kernel kernel{.section = symbol->section,
                .registers = cubin.sections[symbol->section].header.sh_info >> 24,
                .counts_reserved_shared = cubin.header.e_type == ET_EXEC};
  for (const cubin::Section& section : cubin.sections) {
    if (section.name == fmt::format(".nv.shared.{}", name)) {
      kernel.static_shared_bytes = std::min<std::uint64_t>(section.header.sh_size, ~0U);
    }
    if (section.header.sh_type != cubin::kInfoSectionType) continue;
    FFMAFIX_TRY(const auto attributes, cubin::read_attributes(section));
    for (const cubin::Attribute& attribute : attributes) {
      if (section.header.sh_info == kernel.section) {
        note_own_attribute(attribute, kernel);
      } else if (section.name == ".nv.info" && attribute.word(0) == symbol - symbols.begin()) {
        note_module_attribute(attribute, kernel);
      }
    }
  }
  return kernel;
}

Status check_launch(const Kernel& kernel, const Launch& launch) {
  const std::uint64_t threads = 1ULL * launch.block[0] * launch.block[1] * launch.block[2];
  const std::uint64_t fitting = 128 * (512 / align_up(std::max(kernel.registers, 1U), 8));
  if (const auto most = std::min(kernel.max_threads, fitting); threads == 0 || threads > most) {
    return fail(fmt::format("a block may have 1 to {} threads, not {}", most, threads),
                "launch smaller blocks");
  }
  if (0ULL + kernel.static_shared_bytes + launch.shared_bytes > kMaxSharedBytes ||
      kernel.stack_bytes > kMaxStackBytes) {
    return fail("it needs more shared memory or stack than any card has");
  }
  if (launch.arguments.size() != kernel.parameters.size()) {
    return fail(fmt::format("it takes {} arguments, not {}", kernel.parameters.size(),
                            launch.arguments.size()),
                "list one argument for each parameter");
  }
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    const Argument& argument = launch.arguments[i];
    const std::size_t size = argument.is_buffer ? sizeof(std::uint64_t) : argument.data.size();
    if (size == kernel.parameters[i].size) continue;
    return fail(fmt::format("parameter {} has {} bytes, but its argument has {}", i + 1,
                            kernel.parameters[i].size, size),
                "give the argument the parameter's type");
  }
  return {};
}

}  // namespace ffmafix::emulator
