#include "rewriter/isa/source.hpp"

namespace ffmafix::isa {
namespace {

using Kind = Source::Kind;

struct Slot {
  Field value, negate, absolute;
};
constexpr Slot kFirst{kSourceA, {72, 1}, {73, 1}};
constexpr Slot kNarrow{kNarrowRegister, {75, 1}, {74, 1}};
constexpr Slot kWideWithModifiers{{32, 30}, {63, 1}, {62, 1}};

/// By form: what the wide field holds, and whether that is the third source or the second.
struct SourceLayout {
  Kind wide;
  bool wide_is_c;
};
constexpr SourceLayout kForms[] = {{Kind::reg, false},       {Kind::reg, false},
                                   {Kind::immediate, true},  {Kind::constant, true},
                                   {Kind::immediate, false}, {Kind::constant, false},
                                   {Kind::uniform, false},   {Kind::uniform, true}};

template <Slot kSlot>
Source get(Word word, Kind kind) {
  Source source;
  source.kind = kind;
  source.bits = kSlot.value.get(word);
  source.negate = kSlot.negate.get(word) != 0;
  source.absolute = kSlot.absolute.get(word) != 0;
  if (kind == Kind::reg) source.bits &= 0xff;
  source.indexed = kind == Kind::constant && kUniformFlag.get(word) != 0;
  return source;
}

Word set(Word word, const Slot& slot, const Source& source) {
  word = slot.value.set(word, source.bits);
  if (source.negate) word = slot.negate.set(word, 1);
  return source.absolute ? slot.absolute.set(word, 1) : word;
}

}  // namespace

Sources sources_of(Word word) {
  const SourceLayout form = kForms[kForm.get(word)];
  const Source wide = form.wide == Kind::immediate
                          ? Source::immediate(std::uint32_t(kWide.get(word)))
                          : get<kWideWithModifiers>(word, form.wide);
  const Source first = get<kFirst>(word, Kind::reg);
  const Source narrow = get<kNarrow>(word, Kind::reg);
  return form.wide_is_c ? Sources{first, narrow, wide} : Sources{first, wide, narrow};
}

Word with_wide_source(Word word, const Source& source) {
  word = kUniformFlag.set(word, source.kind == Kind::uniform || source.indexed);
  if (source.is_immediate()) return kWide.set(word, source.bits);
  return set(kWide.set(word, 0), kWideWithModifiers, source);
}

Word with_sources(Word word, const Sources& sources) {
  assert(sources.a.is_reg() && (sources.b.is_reg() || sources.c.is_reg()));
  const bool wide_is_c = !sources.c.is_reg();
  const Source& wide = wide_is_c ? sources.c : sources.b;
  unsigned form = 1;
  while (kForms[form].wide != wide.kind || kForms[form].wide_is_c != wide_is_c) ++form;
  word = set(set(word, kFirst, sources.a), kNarrow, wide_is_c ? sources.b : sources.c);
  return with_wide_source(kForm.set(word, form), wide);
}

}  // namespace ffmafix::isa
