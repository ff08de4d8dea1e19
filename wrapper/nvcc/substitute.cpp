#include "wrapper/nvcc/substitute.hpp"

#include <algorithm>

#include "rewriter/cubin/attributes.hpp"
#include "rewriter/cubin/symbols.hpp"
#include "rewriter/cubin/target.hpp"

namespace ffmafix::nvcc {
namespace {

/// Kernels with more than 4 KiB of parameters describe them with this attribute instead.
constexpr std::uint8_t kLargeParameterInfo = 0x45;

Result<std::vector<Bytes>> parameters_of(const cubin::Cubin& file, const cubin::Symbol& kernel) {
  std::vector<Bytes> parameters;
  for (const cubin::Section& section : file.sections) {
    if (section.header.sh_type != cubin::kInfoSectionType) continue;
    if (section.header.sh_info != kernel.section) continue;
    FFMAFIX_TRY(const std::vector<cubin::Attribute> records, cubin::read_attributes(section));
    for (const cubin::Attribute& record : records) {
      if (record.code == cubin::attribute::kParameterInfo || record.code == kLargeParameterInfo) {
        parameters.emplace_back(record.payload.begin(), record.payload.end());
      }
    }
  }
  std::ranges::sort(parameters);
  return parameters;
}

Failure mismatch(const std::string& kernel, std::string cause) {
  return in_kernel(
      fail(std::move(cause), "edit a cubin that -keep left from this very source").value(), kernel);
}

}  // namespace

Result<Interface> interface_of(ByteView bytes) {
  FFMAFIX_TRY(const cubin::Cubin file, cubin::read(bytes));
  FFMAFIX_TRY(const cubin::Target target, cubin::target_of(file));
  FFMAFIX_TRY(const std::vector<cubin::Symbol> symbols, cubin::read_symbols(file));
  Interface interface { target.name(), file.header.e_type == ET_REL };
  for (const cubin::Symbol& symbol : symbols) {
    if (symbol.type != STT_FUNC || symbol.section == 0) continue;
    if (symbol.is_kernel || symbol.binding == STB_GLOBAL)
      interface.functions.emplace_back(symbol.name);
    if (!symbol.is_kernel) continue;
    FFMAFIX_TRY(interface.kernels[std::string(symbol.name)], parameters_of(file, symbol));
  }
  return interface;
}

bool is_meant_for(const Interface& substitute, const Interface& generated) {
  return substitute.architecture == generated.architecture &&
         substitute.relocatable == generated.relocatable &&
         std::ranges::find_first_of(substitute.functions, generated.functions) !=
             substitute.functions.end();
}

Status check_same_kernels(const Interface& substitute, const Interface& generated) {
  for (const auto& [name, parameters] : generated.kernels) {
    const auto found = substitute.kernels.find(name);
    if (found == substitute.kernels.end())
      return mismatch(name, "the substitute lacks this kernel");
    if (found->second != parameters) {
      return mismatch(name, "the substitute gives this kernel other parameters than the source");
    }
  }
  for (const auto& [name, parameters] : substitute.kernels) {
    if (!generated.kernels.contains(name)) return mismatch(name, "the source has no such kernel");
  }
  return {};
}

}  // namespace ffmafix::nvcc
