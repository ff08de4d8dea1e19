#include "rewriter/written_fmas.hpp"

#include <algorithm>

#include "rewriter/analysis/links.hpp"
#include "rewriter/cubin/target.hpp"
#include "rewriter/isa/encode.hpp"

namespace ffmafix {
namespace {

using CodeByName = std::map<std::string_view, ByteView>;

CodeByName code_by_name(const cubin::Cubin& file) {
  CodeByName code;
  for (const cubin::Section& section : file.sections) {
    if (cubin::is_code(section)) code[cubin::function_name(section)] = section.data;
  }
  return code;
}

struct FfmaSite {
  std::uint32_t offset;
  isa::Ffma ffma;
};

std::vector<FfmaSite> ffma_sites(ByteView code) {
  std::vector<FfmaSite> sites;
  for (std::uint32_t at = 0; const auto word = load<isa::Word>(code, at); at += isa::kWordBytes) {
    if (isa::is_ffma(*word)) sites.push_back({at, isa::decode_fp32(*word)});
  }
  return sites;
}

/// An immediate may differ, where ptxas has folded a marked FMA.
bool lines_up(const FfmaSite& site, const FfmaSite& twin) {
  const auto same = [](const isa::Source& a, const isa::Source& b) {
    return a == b || (a.is_immediate() && b.is_immediate());
  };
  const isa::Ffma &x = site.ffma, &y = twin.ffma;
  return site.offset == twin.offset && x.dest == y.dest && same(x.a, y.a) && same(x.b, y.b) &&
         same(x.c, y.c);
}

std::vector<std::uint32_t> marked_offsets(ByteView code, ByteView marked) {
  const std::vector<FfmaSite> sites = ffma_sites(code), twins = ffma_sites(marked);
  const bool is_twin = std::ranges::equal(sites, twins, lines_up);
  std::vector<std::uint32_t> offsets;
  for (std::size_t i = 0; i < sites.size(); ++i) {
    if (!is_twin || sites[i].ffma.mode != twins[i].ffma.mode) offsets.push_back(sites[i].offset);
  }
  return offsets;
}

}  // namespace

Result<WrittenFmas::Offsets> locate_written_fmas(ByteView cubin, ByteView stock, ByteView marked) {
  FFMAFIX_TRY(const cubin::Cubin file, cubin::read(cubin));
  FFMAFIX_TRY(const cubin::Cubin stock_file, cubin::read(stock));
  FFMAFIX_TRY(const cubin::Cubin marked_file, cubin::read(marked));
  CodeByName stock_code = code_by_name(stock_file), marked_code = code_by_name(marked_file);
  WrittenFmas::Offsets offsets;
  for (const auto& [name, code] : code_by_name(file)) {
    if (!std::ranges::equal(stock_code[name], marked_code[name]))
      offsets.emplace(name, marked_offsets(code, marked_code[name]));
  }
  return offsets;
}

void add_written_fmas(const ir::Function& function, const WrittenFmas& written,
                      analysis::Sensitivity& sensitive, KernelReport& report) {
  const auto offsets = written.offsets.find(function.name);
  if (offsets == written.offsets.end()) return;
  std::set<ir::Origin> origins;
  for (const std::uint32_t offset : offsets->second)
    origins.insert(ir::Origin{offset / isa::kWordBytes});
  const auto links =
      written.splits_links ? analysis::find_links(function, origins) : std::set<ir::Origin>{};
  for (const ir::Origin origin : origins) {
    if (!links.contains(origin)) sensitive.emplace(origin, "written");
    report.ffma_written_split += sensitive.contains(origin) ? 0 : 1;
  }
  report.ffma_written = origins.size();
}

}  // namespace ffmafix
