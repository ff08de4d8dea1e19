#include "wrapper/preload/substitute.hpp"

namespace ffmafix::preload {
namespace {

/// What the driver is to get for a choice; empty if that is the image as it is.
Result<Shared> translated(const Choice& choice, const Translator& translator,
                          std::vector<LoadedCubin>& loaded) {
  if (!choice.rewrite) return Shared{};
  FFMAFIX_TRY(const Translated result, translator(choice.payload));
  loaded.push_back({result.entry.summary, choice.compiled.owner != nullptr, result.cached});
  return result.entry.summary.outcome == Outcome::rewritten ? result.entry.cubin : Shared{};
}

Result<Shared> as_bare_cubin(const Choice& choice, const Shared& rewritten) {
  if (rewritten.owner) return rewritten;
  if (choice.compiled.owner) return choice.compiled;
  if (choice.fatbin.empty()) return Shared{};
  FFMAFIX_TRY(Bytes cubin, unpack(choice.payload));
  return Shared::own(std::move(cubin));
}

/// A fatbin of this image alone. An entry of the program's keeps its header, whose flags and
/// options the driver needs, and stays byte for byte unless it is rewritten.
Result<Bytes> as_fatbin(const Choice& choice, const Shared& rewritten) {
  if (choice.fatbin.empty()) {
    const container::ListedCubin cubin{choice.sm, choice.specific,
                                       rewritten.owner ? rewritten.bytes : choice.compiled.bytes};
    return container::make_fatbin({&cubin, 1});
  }
  FFMAFIX_TRY(const container::Fatbin fatbin, container::read_fatbin(choice.fatbin));
  container::Edits edits;
  for (const container::FatbinEntry& entry : fatbin.entries) {
    if (entry.payload.id() != choice.payload.id()) edits[entry.payload.id()].removes = true;
  }
  if (rewritten.owner) {
    edits[choice.payload.id()].contents = {
        {rewritten.bytes, container::Compression::none, rewritten.bytes.size()}, rewritten.owner};
  }
  FFMAFIX_TRY(const container::Rope rope, container::write_fatbin(fatbin, edits));
  return rope.flatten();
}

}  // namespace

Result<Substitute> make_substitute(const std::vector<Choice>& choices,
                                   const Translator& translator) {
  Substitute substitute;
  std::vector<Bytes> fatbins;
  for (const Choice& choice : choices) {
    substitute.compiled = substitute.compiled || choice.compiled.owner != nullptr;
    FFMAFIX_TRY(const Shared rewritten, translated(choice, translator, substitute.cubins));
    // A bare cubin also loads under CUDA_FORCE_PTX_JIT, which ignores those in a fatbin.
    if (choices.size() == 1 && choice.rewrite) {
      FFMAFIX_TRY(substitute.image, as_bare_cubin(choice, rewritten));
    } else {
      FFMAFIX_TRY(fatbins.emplace_back(), as_fatbin(choice, rewritten));
    }
  }
  if (!fatbins.empty()) substitute.image = Shared::own(container::join_fatbins(fatbins));
  return substitute;
}

}  // namespace ffmafix::preload
