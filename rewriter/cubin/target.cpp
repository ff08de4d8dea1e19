#include "rewriter/cubin/target.hpp"

#include <fmt/core.h>

#include "rewriter/cubin/attributes.hpp"
#include "rewriter/support/toolkits.hpp"

namespace ffmafix::cubin {
namespace {

constexpr std::string_view kCodePrefix = ".text.";

bool compatibility_says_specific(const Cubin& cubin) {
  constexpr std::uint8_t kAcceleratorTarget = 0x09;
  const auto index = find_section(cubin, ".nv.compat");
  if (!index) return false;
  const auto records = read_attributes(cubin.sections[*index]);
  if (!records) return false;
  for (const Attribute& record : *records) {
    if (record.code == kAcceleratorTarget) return record.value == 1;
  }
  return false;
}

}  // namespace

std::string Target::name() const { return fmt::format("sm_{}{}", sm, specific ? "a" : ""); }

Result<Target> target_of(const Cubin& cubin) {
  const Elf64_Word flags = cubin.header.e_flags;
  const unsigned abi = cubin.header.e_ident[EI_ABIVERSION];
  if (abi <= 7) return Target{flags & 0xff, (flags & 0x800) != 0};
  if (abi == 8) return Target{flags >> 8 & 0xff, compatibility_says_specific(cubin)};
  return fail(fmt::format("the cubin has ELF ABI version {}, and only 7 and 8 are known", abi),
              "compile it with " + kTestedToolkits.name());
}

bool is_code(const Section& section) {
  return section.header.sh_type == SHT_PROGBITS &&
         ((section.header.sh_flags & SHF_EXECINSTR) != 0 || section.name.starts_with(kCodePrefix));
}

std::string_view function_name(const Section& section) {
  const std::string_view name = section.name;
  return name.starts_with(kCodePrefix) ? name.substr(kCodePrefix.size()) : name;
}

}  // namespace ffmafix::cubin
