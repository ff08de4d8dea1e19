#include "rewriter/isa/source.hpp"

namespace ffmafix::isa {
namespace {

using namespace source_layout;

template <Slot kSlot>
Word set(Word word, const Source& source) {
  word = kSlot.value.set(word, source.bits);
  if (source.negate) word = kSlot.negate.set(word, 1);
  return source.absolute ? kSlot.absolute.set(word, 1) : word;
}

}  // namespace

Word with_wide_source(Word word, const Source& source) {
  word = kUniformFlag.set(word, source.kind == Source::Kind::uniform || source.indexed);
  if (source.is_immediate()) return kWide.set(word, source.bits);
  return set<kWideWithModifiers>(kWide.set(word, 0), source);
}

Word with_sources(Word word, const Sources& sources) {
  assert(sources.a.is_reg() && (sources.b.is_reg() || sources.c.is_reg()));
  const bool wide_is_c = !sources.c.is_reg();
  const Source& wide = wide_is_c ? sources.c : sources.b;
  unsigned form = 1;
  while (kForms[form].wide != wide.kind || kForms[form].wide_is_c != wide_is_c) ++form;
  word = set<kNarrow>(set<kFirst>(word, sources.a), wide_is_c ? sources.b : sources.c);
  return with_wide_source(kForm.set(word, form), wide);
}

}  // namespace ffmafix::isa
