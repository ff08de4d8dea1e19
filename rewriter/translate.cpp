#include "rewriter/translate.hpp"

#include <algorithm>

#include "rewriter/cubin/target.hpp"
#include "rewriter/isa/word.hpp"

namespace ffmafix {

Result<Translation> translate(ByteView bytes, const Policy& policy) {
  FFMAFIX_TRY(const cubin::Cubin file, cubin::read(bytes));
  FFMAFIX_TRY(const cubin::Target target, cubin::target_of(file));
  Translation result{Bytes(bytes.begin(), bytes.end()), {.architecture = target.name()}};
  if (std::ranges::none_of(file.sections, cubin::is_code)) return result;
  switch (treatment_of(policy, target.sm)) {
    case Treatment::refuse: return refuse_architecture(target.name());
    case Treatment::pass: result.report.outcome = Outcome::passed; return result;
    case Treatment::rewrite: break;
  }
  for (const cubin::Section& section : file.sections) {
    if (!cubin::is_code(section)) continue;
    KernelReport kernel{.name = std::string(cubin::function_name(section))};
    for (std::size_t at = 0; const auto word = load<isa::Word>(section.data, at); at += 16) {
      kernel.ffma_found += isa::is_ffma(*word);
    }
    kernel.ffma_left = kernel.ffma_found;
    result.report.kernels.push_back(kernel);
  }
  return result;
}

}  // namespace ffmafix
