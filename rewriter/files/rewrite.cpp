#include "rewriter/files/rewrite.hpp"

#include <algorithm>
#include <set>

#include <fmt/core.h>

#include "rewriter/container/format.hpp"
#include "rewriter/container/rebuild.hpp"
#include "rewriter/cubin/target.hpp"
#include "rewriter/support/text.hpp"

namespace ffmafix {
namespace {

using container::Compression;
using container::Packed;

/// What became of one image.
struct Treated {
  Treatment treatment = Treatment::pass;  ///< what the policy asks for
  std::optional<CubinReport> report;      ///< of a cubin within reach
  std::optional<Packed> replacement;
  bool dropped = false;
};

bool is_reachable_cubin(const Image& image) {
  return image.kind == ImageKind::cubin && image.reach != Reach::hidden;
}

Result<bool> has_code(const Image& image) {
  FFMAFIX_TRY(const Bytes bytes, unpack(image.payload));
  FFMAFIX_TRY(const cubin::Cubin file, cubin::read(bytes));
  return std::ranges::any_of(file.sections, cubin::is_code);
}

/// Names all the unsupported architectures at once, and before the long work starts.
Status check_architectures(std::span<const Image> images, std::span<const Treated> treated) {
  std::set<unsigned> refused;
  for (std::size_t i = 0; i < images.size(); ++i) {
    const Image& image = images[i];
    if (treated[i].treatment != Treatment::refuse || !is_reachable_cubin(image) ||
        refused.contains(image.sm)) {
      continue;
    }
    const Result<bool> code = has_code(image);
    if (!code) return in_image(code.error(), image);
    if (*code) refused.insert(image.sm);
  }
  if (refused.empty()) return {};
  std::vector<std::string> names;
  names.reserve(refused.size());
  for (const unsigned sm : refused) names.push_back(fmt::format("sm_{}", sm));
  return refuse_architecture(join(names, ","));
}

/// Keeps the image's compression. Code that may not grow has to be packed tighter than it was, and
/// LZ4 is what every driver unpacks.
Result<Packed> pack_like(const Image& image, Bytes cubin) {
  const Compression old = image.payload.compression;
  if (image.reach == Reach::free) return container::pack(std::move(cubin), old);
  return container::pack(std::move(cubin), old == Compression::none ? Compression::lz4 : old,
                         container::Effort::thorough);
}

Status treat(const Image& image, const Policy& policy, unsigned threads, Treated& treated) {
  if (!is_reachable_cubin(image)) return {};
  if (treated.treatment == Treatment::pass) {
    treated.report = CubinReport{.architecture = image.architecture, .outcome = Outcome::passed};
    return {};
  }
  ByteView cubin = image.payload.stored;
  Bytes unpacked;
  if (image.payload.compression != Compression::none) {
    FFMAFIX_TRY(unpacked, unpack(image.payload));
    cubin = unpacked;
  }
  FFMAFIX_TRY(Translation translation, translate(cubin, policy, threads));
  treated.report = std::move(translation.report);
  if (treated.report->outcome == Outcome::rewritten) {
    FFMAFIX_TRY(treated.replacement, pack_like(image, std::move(translation.cubin)));
  }
  return {};
}

/// Drops the PTX and Tile IR of one fatbin if a cubin can stand in for them. Beside code for
/// link-time optimisation they stay, since the program may link them.
void drop_jit_sources(std::span<const Image> images, std::span<Treated> treated) {
  const bool has_cubin = std::ranges::any_of(treated, [](const Treated& image) {
    return image.report && image.report->outcome != Outcome::passed;
  });
  const bool has_lto = std::ranges::any_of(images, [&](const Image& image) {
    return image.kind == ImageKind::lto_ir && !image.already_linked;
  });
  if (!has_cubin || has_lto) return;
  for (std::size_t i = 0; i < images.size(); ++i) {
    treated[i].dropped = is_jit_source(images[i].kind) && treated[i].treatment != Treatment::pass;
  }
}

/// The edits of one fatbin. If it has no room for them there are none, and the work is undone.
Result<container::Edits> take_edits(std::span<const Image> images, std::span<Treated> treated) {
  container::Edits edits;
  for (std::size_t i = 0; i < images.size(); ++i) {
    if (treated[i].replacement || treated[i].dropped) {
      edits[images[i].payload.id()] = std::move(treated[i].replacement);
    }
  }
  if (edits.empty() || images.front().reach == Reach::free) return edits;
  FFMAFIX_TRY(const container::Fatbin fatbin, container::read_fatbin(images.front().fatbin));
  FFMAFIX_TRY(const auto fitted, container::write_fatbin_in_place(fatbin, edits));
  if (fitted) return edits;
  for (Treated& image : treated) image = {image.treatment};
  return container::Edits{};
}

Result<container::Edits> collect_edits(std::span<const Image> images, std::span<Treated> treated) {
  container::Edits edits;
  while (!images.empty()) {
    const std::uint8_t* fatbin = images.front().fatbin.data();
    std::size_t count = 1;
    while (fatbin != nullptr && count < images.size() && images[count].fatbin.data() == fatbin) {
      ++count;
    }
    drop_jit_sources(images.first(count), treated.first(count));
    FFMAFIX_TRY(container::Edits more, take_edits(images.first(count), treated.first(count)));
    edits.merge(more);
    images = images.subspan(count);
    treated = treated.subspan(count);
  }
  return edits;
}

Result<std::vector<ImageAudit>> findings_in(const std::vector<Image>& images,
                                            const Policy& policy) {
  std::vector<ImageAudit> audits(images.size());
  FFMAFIX_CHECK(for_each_image(images, [&](std::size_t i, unsigned) -> Status {
    FFMAFIX_TRY(audits[i], audit_image(images[i], policy));
    return {};
  }));
  std::erase_if(audits, [&](const ImageAudit& audit) { return !audit.is_finding(policy.rules); });
  return audits;
}

Result<Rewrite> rewrite(ByteView file, std::string_view name, const Policy& policy,
                        const Progress& progress) {
  if (container::format_of(file) == container::Format::ptx) {
    return fail("this is PTX, and only machine code can be rewritten",
                "compile it with `ffmafix-nvcc -cubin`, or load it under `ffmafix run`");
  }
  if (container::format_of(file) == container::Format::tile_ir) {
    return fail("this is Tile IR, and only machine code can be rewritten",
                "compile it with `tileiras` and rewrite the cubin, or load it under `ffmafix run`");
  }
  FFMAFIX_TRY(const std::vector<Image> images, find_images(file));
  std::vector<Treated> treated;
  treated.reserve(images.size());
  for (const Image& image : images) treated.push_back({treatment_of(policy, image)});
  FFMAFIX_CHECK(check_architectures(images, treated));
  const auto work = [&](std::size_t i, unsigned threads) {
    return treat(images[i], policy, threads, treated[i]);
  };
  FFMAFIX_CHECK(for_each_image(images, work, progress));

  Rewrite result{.report = {.policy = policy}};
  FFMAFIX_TRY(result.edits, collect_edits(images, treated));
  FFMAFIX_TRY(result.contents, container::rebuild(file, result.edits));
  std::vector<Image> untouched;
  for (std::size_t i = 0; i < images.size(); ++i) {
    const Image& image = images[i];
    const std::string place = full_name(name, image.location);
    if (treated[i].report) {
      result.report.cubins.push_back({place, std::move(*treated[i].report)});
    } else if (treated[i].dropped) {
      ++(image.kind == ImageKind::ptx ? result.dropped_ptx : result.dropped_tile_ir);
    } else if (treated[i].treatment != Treatment::pass) {
      untouched.push_back(image);
      if (is_jit_source(image.kind)) result.report.kept_ptx.push_back({place, image.architecture});
    }
  }
  FFMAFIX_TRY(result.left, findings_in(untouched, policy));
  return result;
}

}  // namespace

Result<Rewrite> rewrite_file(ByteView file, std::string_view name, const Policy& policy,
                             const Progress& progress) {
  Result<Rewrite> result = rewrite(file, name, policy, progress);
  if (!result) return in_file(result.error(), name);
  return result;
}

}  // namespace ffmafix
