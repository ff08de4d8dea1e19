#include "wrapper/preload/choices.hpp"

#include <algorithm>

#include "rewriter/container/format.hpp"
#include "rewriter/ptx/lexer.hpp"
#include "wrapper/preload/compiler.hpp"
#include "wrapper/preload/selection.hpp"

namespace ffmafix::preload {
namespace {

using container::Format;
using container::Payload;

Payload plain(ByteView bytes) { return {bytes, container::Compression::none, bytes.size()}; }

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

class Chooser {
 public:
  Chooser(const Source& source, const std::vector<Image>& images,
          const std::vector<Target>& targets, JitOptions options)
      : source_(source),
        images_(images),
        targets_(targets),
        prefers_ptx_(prefers_ptx(options)),
        compiler_(options) {}

  LoadResult<void> add_for(const Target& target, Format format) {
    if (format == Format::ptx) return add_from_ptx(plain(source_.bytes), target);
    if (format == Format::fatbin) return add_from_fatbin(target);
    // The linker takes Tile IR only in a fatbin.
    return add_from_tile_ir(container::make_tile_ir_fatbin(target.device.sm, source_.bytes),
                            target);
  }

  std::vector<Choice> take() { return std::move(chosen_); }

 private:
  LoadResult<void> add_from_fatbin(const Target& target) {
    const unsigned sm = target.device.sm;
    const std::vector<const Image*> cubins = best_cubins(images_, sm);
    const Image* ptx = best_ptx(images_, sm);
    if (!cubins.empty() && (cubins.front()->sm == sm || ptx == nullptr || !prefers_ptx_)) {
      for (const Image* cubin : cubins) add_entry(*cubin, target);
      return {};
    }
    if (!source_.link_inputs.empty()) {
      return add_compiled({InputType::fatbin, source_.link_inputs}, target);
    }
    if (ptx == nullptr) return add_from_other_entries(target);
    if (could_become_ffma(*ptx)) return add_from_ptx(ptx->payload, target);
    add_entry(*ptx, target);
    return {};
  }

  bool could_become_ffma(const Image& ptx) const {
    return std::ranges::any_of(targets_, [&](const Target& target) {
      return target.needs_rewriting && suits(ptx, target.device.sm);
    });
  }

  /// Only the driver reads these. Its linker gives a cubin for them, or an error.
  LoadResult<void> add_from_other_entries(const Target& target) {
    if (std::ranges::count(images_, ImageKind::tile_ir, &Image::kind) != 0) {
      return add_from_tile_ir(source_.bytes, target);
    }
    // The architecture in an unknown entry's header may mean anything.
    const bool unknown = std::ranges::count(images_, ImageKind::unknown, &Image::kind) != 0;
    const auto is_usable_lto_ir = [&](const Image& image) {
      return image.kind == ImageKind::lto_ir && image.sm <= target.device.sm;
    };
    if (!unknown && std::ranges::none_of(images_, is_usable_lto_ir)) return {};
    LoadResult<void> added = add_compiled(
        {.type = InputType::fatbin, .inputs = {source_.bytes}, .opaque = true}, target);
    if (added || (!added.error().refusal && added.error().code == Code::no_binary_for_gpu))
      return {};
    if (!unknown) return added;
    return explained(added.error(), "the fatbin has no cubin for this card but an unknown entry",
                     "update ffmafix, or build the program with a cubin for this card");
  }

  LoadResult<void> add_from_tile_ir(ByteView fatbin, const Target& target) {
    LoadResult<void> added = add_compiled({.type = InputType::fatbin,
                                           .inputs = {fatbin},
                                           .target = LinkTarget::context,
                                           .opaque = true},
                                          target);
    if (added) return added;
    return explained(added.error(), "this is Tile IR without a cubin for this card",
                     "compile it to a cubin beforehand, with tileiras or `nvcc -arch=sm_NN`");
  }

  static tl::unexpected<LoadError> explained(const LoadError& failure, const std::string& cause,
                                             const std::string& remedy) {
    return tl::unexpected(
        LoadError({.cause = cause + ", and " + failure.error.cause, .remedy = remedy},
                  failure.refusal ? Code::not_supported : failure.code));
  }

  LoadResult<void> add_from_ptx(const Payload& payload, const Target& target) {
    Result<Bytes> text = unpack(payload);
    if (!text) return tl::unexpected(LoadError(text.error()));
    text->erase(std::ranges::find(*text, 0), text->end());
    text->push_back(0);
    const bool specific = has_specific_target(as_text(*text));
    return add_compiled(
        {InputType::ptx, {*text}, specific ? LinkTarget::specific : LinkTarget::plain}, target);
  }

  LoadResult<void> add_compiled(const LinkJob& job, const Target& target) {
    LoadResult<Bytes> cubin = compiler_.compile(job, target.device);
    if (!cubin) return tl::unexpected(cubin.error());
    const Shared owned = Shared::own(std::move(*cubin));
    chosen_.push_back({.payload = plain(owned.bytes),
                       .rewrite = target.needs_rewriting,
                       .compiled = owned,
                       .sm = target.device.sm,
                       .specific = job.target == LinkTarget::specific});
    return {};
  }

  void add_entry(const Image& image, const Target& target) {
    const auto same = std::ranges::find(chosen_, image.payload.id(),
                                        [](const Choice& choice) { return choice.payload.id(); });
    if (same != chosen_.end()) {
      same->rewrite = same->rewrite || target.needs_rewriting;
    } else {
      chosen_.push_back({image.payload, target.needs_rewriting, image.fatbin});
    }
  }

  const Source& source_;
  const std::vector<Image>& images_;
  const std::vector<Target>& targets_;
  bool prefers_ptx_;
  Compiler compiler_;
  std::vector<Choice> chosen_;
};

}  // namespace

LoadResult<Choices> choose(const Source& source, const std::vector<Target>& targets,
                           JitOptions options) {
  const Format format = container::format_of(source.bytes);
  if (format == Format::cubin) return Choices{{{.payload = plain(source.bytes), .rewrite = true}}};
  if (format != Format::fatbin && format != Format::ptx && format != Format::tile_ir) {
    return tl::unexpected(LoadError({.cause = "this is not a cubin, a fatbin, PTX or Tile IR"}));
  }
  const Result<std::vector<Image>> images = find_images(source.bytes);
  if (!images) return tl::unexpected(LoadError(images.error()));
  Chooser chooser(source, *images, targets, options);
  Choices choices;
  for (const Target& target : targets) {
    const LoadResult<void> added = chooser.add_for(target, format);
    if (added) continue;
    if (target.needs_rewriting) return tl::unexpected(added.error());
    // A healthy card that cannot have this code must not keep it from the others.
    if (added.error().refusal) choices.warnings.push_back(added.error().error);
  }
  choices.images = chooser.take();
  return choices;
}

}  // namespace ffmafix::preload
