#include "wrapper/nvcc/fma_marks.hpp"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <span>
#include <vector>

#include "rewriter/ptx/lexer.hpp"
#include "rewriter/ptx/module.hpp"
#include "rewriter/support/text.hpp"

namespace ffmafix::nvcc {
namespace {

constexpr std::size_t kNowhere = std::string_view::npos;

struct FmaFunction {
  std::string_view name, marked;
  /// Its declarations get the new name too, so that `std::fmaf` and overloads are still found.
  bool is_renamed_in_library = false;
};

/// `fma` keeps its name: for floats it calls one of the others.
constexpr FmaFunction kFmaFunctions[] = {{"fma", "fma"},
                                         {"fmaf", "__fmaf_rz", true},
                                         {"__builtin_fmaf", "__fmaf_rz", true},
                                         {"__fmaf_rn", "__fmaf_rz"},
                                         {"__fmaf_ieee_rn", "__fmaf_ieee_rz"}};

/// Parts of the paths of headers that name FMAs whether or not a unit uses any. A header that is
/// missing here only costs compile time.
constexpr std::string_view kLibraryHeaders[] = {"/bits/mathcalls.h",
                                                "/include/c++/",
                                                "/crt/math_functions.h",
                                                "/crt/device_functions.h",
                                                "/crt/device_double_functions.h",
                                                "/sm_20_intrinsics.h",
                                                "/cuda_fp16.hpp",
                                                "/cuda_bf16.hpp",
                                                "/curand_kernel.h",
                                                "/cub/util_ptx.cuh",
                                                "/include/cuda/std/",
                                                "/cccl/cuda/std/"};

/// Several times faster than `find`, which stops at each first letter.
std::size_t search(std::string_view text, std::string_view part, std::size_t from) {
  const void* found = ::memmem(text.data() + from, text.size() - from, part.data(), part.size());
  return found != nullptr ? static_cast<const char*>(found) - text.data() : kNowhere;
}

bool is_name_character(char c) {
  return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_';
}

/// Whether the last line marker before `at` names a library's header.
bool lies_in_library(std::string_view source, std::size_t at) {
  const std::size_t marker = source.rfind("\n# ", at);
  if (marker == kNowhere) return false;
  const std::string_view line = source.substr(marker, source.find('\n', marker + 1) - marker);
  return std::ranges::any_of(kLibraryHeaders, [&](auto header) { return contains(line, header); });
}

/// Calls `visit(offset, name)` for each name that holds `part`, in strings too but not in
/// directives.
template <class Visit>
void for_each_name_with(std::string_view source, std::string_view part, Visit visit) {
  for (std::size_t end = 0, at = 0; (at = search(source, part, end)) != kNowhere;) {
    for (end = at; end < source.size() && is_name_character(source[end]);) ++end;
    while (at > 0 && is_name_character(source[at - 1])) --at;
    if (source[source.rfind('\n', at) + 1] != '#') visit(at, source.substr(at, end - at));
  }
}

const FmaFunction* fma_function(std::string_view name) {
  const FmaFunction* row = std::ranges::find(kFmaFunctions, name, &FmaFunction::name);
  return row != std::end(kFmaFunctions) ? row : nullptr;
}

struct PtxFma {
  std::string_view text;
  std::size_t rounding;  ///< the offset in `text` of the `n` of `.rn`; nowhere for other roundings
  bool is_inline;

  bool is_marked_in(const PtxFma& twin) const {
    return rounding != kNowhere && std::string(text).replace(rounding, 1, "z") == twin.text;
  }
};

/// The FP32 FMAs of each function.
Result<std::vector<std::vector<PtxFma>>> ptx_fmas(std::string_view text) {
  FFMAFIX_TRY(const ptx::Module module, ptx::read(text));
  std::vector<std::vector<PtxFma>> functions;
  for (const ptx::Function& function : module.functions) {
    std::vector<PtxFma>& fmas = functions.emplace_back();
    bool is_inline = false;
    for (std::size_t index = function.first; index < function.last; ++index) {
      const ptx::Statement& statement = module.statements[index];
      if (const std::size_t at = statement.leading.rfind(" inline asm"); at != kNowhere)
        is_inline = statement.leading.substr(0, at).ends_with("begin");
      const bool is_fma = statement.head.starts_with("fma.") || statement.head.starts_with("mad.");
      if (!is_fma || !ptx::has_part(statement.head, "f32")) continue;
      const bool is_nearest = ptx::has_part(statement.head, "rn");
      fmas.push_back(
          {statement.text, is_nearest ? statement.text.find(".rn") + 2 : kNowhere, is_inline});
    }
  }
  return functions;
}

bool differ_only_in_marks(std::span<const PtxFma> fmas, std::span<const PtxFma> twins) {
  return std::ranges::equal(fmas, twins, [](const PtxFma& fma, const PtxFma& twin) {
    return fma.text == twin.text || fma.is_marked_in(twin);
  });
}

}  // namespace

FmaMentions find_fma_mentions(std::string_view source) {
  FmaMentions found;
  for_each_name_with(source, "fma", [&](std::size_t at, std::string_view name) {
    if (fma_function(name) == nullptr || lies_in_library(source, at)) return;
    const std::string_view rest = source.substr(at);
    (rest.starts_with("fma.") || rest.starts_with("fma\"") ? found.inline_ptx : found.calls) = true;
  });
  for_each_name_with(source, "mad.rn", [&](std::size_t at, std::string_view) {
    found.inline_ptx |= !lies_in_library(source, at);
  });
  return found;
}

std::string mark_calls(std::string_view source) {
  std::string marked;
  std::size_t copied = 0;
  for_each_name_with(source, "fmaf", [&](std::size_t at, std::string_view name) {
    const FmaFunction* function = fma_function(name);
    if (function == nullptr || (!function->is_renamed_in_library && lies_in_library(source, at)))
      return;
    marked.append(source.substr(copied, at - copied)).append(function->marked);
    copied = at + name.size();
  });
  return marked.append(source.substr(copied));
}

bool may_hold_fma(std::string_view ptx) {
  return contains(ptx, ".f32") && (contains(ptx, "fma.") || contains(ptx, "mad.rn"));
}

Result<std::string> mark_ptx(std::string_view ptx, std::string_view twin, bool inline_ptx) {
  FFMAFIX_TRY(const auto functions, ptx_fmas(ptx));
  // By position, since a function's name changes if it is `fmaf`.
  const auto twins = ptx_fmas(twin).value_or(std::vector<std::vector<PtxFma>>{});
  std::string marked(ptx);
  for (std::size_t function = 0; function < functions.size(); ++function) {
    const std::vector<PtxFma>& fmas = functions[function];
    const bool has_twin =
        twins.size() == functions.size() && differ_only_in_marks(fmas, twins[function]);
    for (std::size_t index = 0; index < fmas.size(); ++index) {
      const PtxFma& fma = fmas[index];
      const bool is_written =
          !has_twin || fma.is_marked_in(twins[function][index]) || (inline_ptx && fma.is_inline);
      if (is_written && fma.rounding != kNowhere)
        marked[fma.text.data() - ptx.data() + fma.rounding] = 'z';
    }
  }
  return marked;
}

}  // namespace ffmafix::nvcc
