#include "tests/support/rewriting/rewriting.hpp"

#include <algorithm>

#include "rewriter/cubin/target.hpp"
#include "rewriter/isa/decode.hpp"
#include "rewriter/isa/encode.hpp"
#include "tests/support/must.hpp"

namespace ffmafix::test {

Bytes rewritten(ByteView cubin, Mode mode) { return must(translate(cubin, {.mode = mode})).cubin; }

unsigned count_words(ByteView cubin, bool (*counts)(isa::Word)) {
  unsigned count = 0;
  with_each_word(cubin, [&](isa::Word word) {
    count += counts(word);
    return word;
  });
  return count;
}

Bytes with_each_word(ByteView cubin, const std::function<isa::Word(isa::Word)>& change) {
  Bytes changed(cubin.begin(), cubin.end());
  for (const cubin::Section& section : must(cubin::read(cubin)).sections) {
    if (!cubin::is_code(section)) continue;
    for (std::size_t at = 0; at < section.data.size(); at += isa::kWordBytes) {
      store(changed, section.header.sh_offset + at, change(*load<isa::Word>(section.data, at)));
    }
  }
  return changed;
}

Bytes without_stack_pointer(ByteView cubin) {
  const isa::Arch arch = isa::arch_of(must(cubin::target_of(must(cubin::read(cubin)))).sm).value();
  return with_each_word(cubin, [&](isa::Word word) {
    const isa::Effects effects = isa::decode_effects(arch, word).value();
    if (effects.reads.contains(isa::Reg::stack_pointer)) throw std::runtime_error("it has a frame");
    return effects.writes.contains(isa::Reg::stack_pointer)
               ? isa::kStall.set(isa::nop(), isa::kStall.get(word))
               : word;
  });
}

const KernelReport& report_of(const Translation& translation, std::string_view kernel) {
  const auto found = std::ranges::find(translation.report.kernels, kernel, &KernelReport::name);
  if (found == translation.report.kernels.end()) {
    throw std::runtime_error("the report lacks " + std::string(kernel));
  }
  return *found;
}

}  // namespace ffmafix::test
