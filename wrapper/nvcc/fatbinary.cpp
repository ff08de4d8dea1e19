#include "wrapper/nvcc/fatbinary.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "rewriter/support/text.hpp"
#include "rewriter/support/toolkits.hpp"

namespace ffmafix::nvcc {
namespace {

constexpr std::string_view kImageOption = "--image3=";

struct KindRow {
  std::string_view name;
  ImageKind kind;
};
constexpr KindRow kKinds[] = {{"elf", ImageKind::cubin},
                              {"ptx", ImageKind::ptx},
                              {"tileir", ImageKind::tile_ir},
                              {"nvvm", ImageKind::lto_ir}};

/// Other ways to give fatbinary an image, which only -Xfatbin brings into a plan.
bool may_hide_image(std::string_view word) {
  constexpr std::string_view kOptions[] = {"-im", "--image", "-optf", "--options-file"};
  return std::ranges::any_of(kOptions, [&](std::string_view o) { return word.starts_with(o); });
}

/// Reads "kind=elf,sm=80,file=a.cubin".
std::optional<ImageFile> parse_image(std::string_view specification) {
  const std::vector<std::string> fields = split(specification, ',');
  if (fields.size() != 3 || !fields[1].starts_with("sm=") || !fields[2].starts_with("file=")) {
    return std::nullopt;
  }
  const auto value = [&](std::size_t i) { return fields[i].substr(fields[i].find('=') + 1); };
  for (const KindRow& row : kKinds) {
    if (fields[0] == fmt::format("kind={}", row.name))
      return ImageFile{row.kind, value(1), value(2)};
  }
  return std::nullopt;
}

}  // namespace

std::vector<std::string> Fatbinary::targets_of(ImageKind kind) const {
  std::vector<std::string> targets;
  for (const ImageFile& image : images) {
    if (image.kind == kind) targets.push_back(image.target);
  }
  return targets;
}

Result<Fatbinary> read_fatbinary(const Step& step) {
  Fatbinary fatbinary;
  for (const Word& word : step.words) {
    const std::string_view value = word.value;
    const std::optional<ImageFile> image = value.starts_with(kImageOption)
                                               ? parse_image(value.substr(kImageOption.size()))
                                               : std::nullopt;
    if (image) {
      fatbinary.images.push_back(*image);
    } else if (may_hide_image(value)) {
      return unaccounted(fmt::format("fatbinary is given '{}'", value));
    } else {
      (fatbinary.images.empty() ? fatbinary.before : fatbinary.after).push_back(word);
    }
  }
  return fatbinary;
}

Step make_fatbinary(const Fatbinary& fatbinary) {
  Words words = fatbinary.before;
  for (const ImageFile& image : fatbinary.images) {
    const std::string_view kind = std::ranges::find(kKinds, image.kind, &KindRow::kind)->name;
    words.push_back(double_quoted(
        fmt::format("{}kind={},sm={},file={}", kImageOption, kind, image.target, image.file)));
  }
  words.insert(words.end(), fatbinary.after.begin(), fatbinary.after.end());
  return make_command(Role::fatbinary, std::move(words));
}

Failure unaccounted(std::string_view what) {
  return fail(fmt::format("nvcc's plan has device code that ffmafix cannot follow: {}", what),
              "leave out the option that adds it, or use a toolkit that ffmafix is tested with: " +
                  kTestedToolkits.name());
}

}  // namespace ffmafix::nvcc
