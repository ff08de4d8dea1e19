#include "wrapper/preload/substitute.hpp"

#include <algorithm>

#include "rewriter/container/format.hpp"
#include "rewriter/ptx/lexer.hpp"
#include "wrapper/preload/selection.hpp"

namespace ffmafix::preload {
namespace {

using container::Compression;
using container::Format;
using container::Payload;

/// A cubin that some target would run.
struct Choice {
  Payload payload;
  unsigned sm = 0;
  bool specific = false;
  bool rewrite = false;
  Shared compiled;  ///< owns the payload, if the driver made it
};

using Choices = std::vector<Choice>;

tl::unexpected<LoadError> refused(const Failure& failure) {
  return tl::unexpected(LoadError(failure.value()));
}

Payload plain(ByteView bytes) { return {bytes, Compression::none, bytes.size()}; }

/// Whether the `.target` is like sm_90a. Only the start is read: the driver judges the rest.
bool has_specific_target(std::string_view text) {
  ptx::Lexer lexer(text);
  std::string_view previous;
  for (auto token = lexer.next(); token && token->kind != ptx::TokenKind::end;
       token = lexer.next()) {
    if (previous == ".target") return token->text.ends_with('a');
    previous = token->text;
  }
  return false;
}

LoadResult<void> add_compiled(Choices& choices, const LinkJob& job, const Target& target,
                              JitOptions options) {
  LoadResult<Bytes> cubin = compile(job, target.device, options);
  if (!cubin) return tl::unexpected(cubin.error());
  const Shared owned = Shared::own(std::move(*cubin));
  choices.push_back(
      {plain(owned.bytes), target.device.sm, job.specific, target.needs_rewriting, owned});
  return {};
}

LoadResult<void> add_from_ptx(Choices& choices, const Payload& payload, const Target& target,
                              JitOptions options) {
  Result<Bytes> text = unpack(payload);
  if (!text) return refused(Failure(text.error()));
  text->erase(std::ranges::find(*text, 0), text->end());
  text->push_back(0);
  return add_compiled(choices, {InputType::ptx, {*text}, has_specific_target(as_text(*text))},
                      target, options);
}

void add_cubin(Choices& choices, const Image& image, const Target& target) {
  const auto same = std::ranges::find_if(
      choices, [&](const Choice& choice) { return choice.payload.id() == image.payload.id(); });
  if (same != choices.end()) {
    same->rewrite = same->rewrite || target.needs_rewriting;
  } else {
    choices.push_back(
        {image.payload, image.sm, image.architecture.ends_with('a'), target.needs_rewriting});
  }
}

/// Whether the driver could make something of a fatbin's images for this device.
bool offers_code(const std::vector<Image>& images, unsigned sm) {
  return !best_cubins(images, sm).empty() || best_ptx(images, sm) != nullptr ||
         std::ranges::any_of(images, [&](const Image& image) {
           return image.kind != ImageKind::cubin && image.kind != ImageKind::ptx && image.sm <= sm;
         });
}

LoadResult<void> add_from_fatbin(Choices& choices, const Source& source,
                                 const std::vector<Image>& images, const Target& target,
                                 JitOptions options) {
  const unsigned sm = target.device.sm;
  if (const auto cubins = best_cubins(images, sm); !cubins.empty()) {
    for (const Image* cubin : cubins) add_cubin(choices, *cubin, target);
    return {};
  }
  if (!source.link_inputs.empty()) {
    return add_compiled(choices, {InputType::fatbin, source.link_inputs}, target, options);
  }
  if (const Image* ptx = best_ptx(images, sm)) {
    return add_from_ptx(choices, ptx->payload, target, options);
  }
  if (!offers_code(images, sm)) return {};
  // Only the driver reads what is left. Its linker gives a cubin for it, or an error.
  return add_compiled(choices, {InputType::fatbin, {source.bytes}}, target, options);
}

LoadResult<Choices> choose(const Source& source, const std::vector<Target>& targets,
                           JitOptions options) {
  const Format format = container::format_of(source.bytes);
  if (format == Format::cubin) return Choices{{.payload = plain(source.bytes), .rewrite = true}};
  if (format != Format::fatbin && format != Format::ptx) {
    return refused(fail("this is not a cubin, a fatbin or PTX"));
  }
  const Result<std::vector<Image>> images = find_images(source.bytes);
  if (!images) return refused(Failure(images.error()));
  Choices choices;
  for (const Target& target : targets) {
    const LoadResult<void> added = format == Format::ptx
                                       ? add_from_ptx(choices, plain(source.bytes), target, options)
                                       : add_from_fatbin(choices, source, *images, target, options);
    // A healthy card that cannot have this code must not keep it from the others.
    if (!added && target.needs_rewriting) return tl::unexpected(added.error());
  }
  return choices;
}

/// The cubin for one choice; empty if the program's own bytes are it.
Result<Shared> realise(const Choice& choice, const Source& source, const Translator& translator,
                       std::vector<LoadedCubin>& loaded) {
  if (choice.rewrite) {
    FFMAFIX_TRY(Translated translated, translator(choice.payload));
    loaded.push_back(
        {translated.entry.summary, choice.compiled.owner != nullptr, translated.cached});
    if (translated.entry.summary.outcome == Outcome::rewritten) return translated.entry.cubin;
  }
  if (choice.payload.stored.data() == source.bytes.data()) return Shared{};
  if (choice.compiled.owner) return choice.compiled;
  FFMAFIX_TRY(Bytes cubin, unpack(choice.payload));
  return Shared::own(std::move(cubin));
}

Result<Substitute> assemble(const Choices& choices, const Source& source,
                            const Translator& translator) {
  Substitute substitute;
  std::vector<Shared> cubins;
  std::vector<container::ListedCubin> entries;
  for (const Choice& choice : choices) {
    FFMAFIX_TRY(Shared cubin, realise(choice, source, translator, substitute.cubins));
    entries.push_back({choice.sm, choice.specific, cubin.bytes});
    cubins.push_back(std::move(cubin));
  }
  // A bare cubin also loads under CUDA_FORCE_PTX_JIT, which ignores those in a fatbin.
  if (cubins.size() == 1) substitute.image = cubins.front();
  if (cubins.size() > 1) substitute.image = Shared::own(container::make_fatbin(entries));
  return substitute;
}

}  // namespace

LoadResult<Substitute> make_substitute(const Source& source, const std::vector<Target>& targets,
                                       JitOptions options, const Translator& translator) {
  const LoadResult<Choices> choices = choose(source, targets, options);
  if (!choices) return tl::unexpected(choices.error());
  Result<Substitute> substitute = assemble(*choices, source, translator);
  if (!substitute) return refused(Failure(substitute.error()));
  return std::move(*substitute);
}

}  // namespace ffmafix::preload
