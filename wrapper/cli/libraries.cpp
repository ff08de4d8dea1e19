#include "wrapper/cli/libraries.hpp"

#include <algorithm>
#include <deque>
#include <set>

#include "rewriter/container/elf_file.hpp"
#include "rewriter/container/mapped_file.hpp"
#include "rewriter/support/file.hpp"
#include "rewriter/support/text.hpp"
#include "wrapper/cuda/driver.hpp"
#include "wrapper/process/process.hpp"

namespace ffmafix::cli {
namespace {

namespace fs = std::filesystem;
using Folders = std::vector<std::string>;

/// What the loader reads of a file.
struct Loadable {
  Elf64_Half machine = 0;
  bool is_program = false;
  std::vector<std::string> needed;
  Folders rpath;
  std::optional<Folders> runpath;
};

Folders folders_in(std::string list, const fs::path& origin) {
  for (const std::string_view name : {"${ORIGIN}", "$ORIGIN"}) {
    for (std::size_t at = 0; (at = list.find(name, at)) != std::string::npos;
         at += origin.native().size()) {
      list.replace(at, name.size(), origin);
    }
  }
  return list.empty() ? Folders{} : split(list, ':');
}

std::optional<Loadable> read_loadable(const fs::path& path) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return std::nullopt;
  const Result<container::MappedFile> file = container::MappedFile::open(path);
  if (!file || !as_text(file->bytes()).starts_with(ELFMAG)) return std::nullopt;
  const Result<container::ElfFile> elf = container::read_elf(file->bytes());
  if (!elf) return std::nullopt;
  Loadable loadable{elf->header.e_machine,
                    std::ranges::count(elf->segments, PT_INTERP, &Elf64_Phdr::p_type) != 0};
  const fs::path origin =
      fs::absolute(loadable.is_program ? fs::canonical(path, error) : path).parent_path();
  for (const container::ElfSection& table : elf->sections) {
    if (table.header.sh_type != SHT_DYNAMIC || table.header.sh_link >= elf->sections.size())
      continue;
    const std::string_view texts = as_text(elf->sections[table.header.sh_link].contents);
    container::for_each_entry<Elf64_Dyn>(table, [&](std::uint64_t, const Elf64_Dyn& entry) {
      const std::string_view rest = texts.substr(std::min(entry.d_un.d_val, texts.size()));
      const std::string text(rest.substr(0, rest.find('\0')));
      if (entry.d_tag == DT_NEEDED) loadable.needed.push_back(text);
      if (entry.d_tag == DT_RPATH) loadable.rpath = folders_in(text, origin);
      if (entry.d_tag == DT_RUNPATH) loadable.runpath = folders_in(text, origin);
    });
  }
  if (loadable.runpath) loadable.rpath.clear();
  return loadable;
}

/// The paths in ldconfig's cache, which holds them as C strings in each of its formats.
std::vector<std::string> cached_libraries() {
  std::vector<std::string> paths =
      split(as_text(read_file("/etc/ld.so.cache").value_or(Bytes{})), '\0');
  std::erase_if(paths, [](const std::string& path) { return !path.starts_with('/'); });
  return paths;
}

/// In the order of ld.so(8).
std::vector<fs::path> candidates_for(const std::string& name, const Loadable& user,
                                     const std::vector<std::string>& cache) {
  if (contains(name, "/")) return {name};
  std::vector<fs::path> paths;
  const auto add = [&](const Folders& folders) {
    for (const std::string& folder : folders) paths.push_back(fs::path(folder) / name);
  };
  if (!user.runpath) add(user.rpath);
  add(folders_in(process::variable("LD_LIBRARY_PATH"), "."));
  add(user.runpath.value_or(Folders{}));
  for (const std::string& path : cache) {
    if (path.ends_with('/' + name)) paths.emplace_back(path);
  }
  add({"/lib64", "/usr/lib64", "/lib", "/usr/lib"});
  return paths;
}

}  // namespace

Libraries libraries_of(const fs::path& program) {
  const std::optional<Loadable> first = read_loadable(program);
  if (!first || !first->is_program) return {};
  const std::vector<std::string> cache = cached_libraries();
  Libraries libraries;
  std::set<std::string> names = {cuda::kDriverLibrary};
  for (std::deque<Loadable> users = {*first}; !users.empty(); users.pop_front()) {
    const Loadable& user = users.front();
    for (const std::string& name : user.needed) {
      if (!names.insert(name).second) continue;
      const std::size_t before = users.size();
      for (const fs::path& path : candidates_for(name, user, cache)) {
        std::optional<Loadable> library = read_loadable(path);
        if (!library || library->machine != first->machine) continue;
        library->rpath.insert(library->rpath.end(), user.rpath.begin(), user.rpath.end());
        users.push_back(std::move(*library));
        std::error_code error;
        libraries.found.push_back(fs::canonical(path, error));
        break;
      }
      if (users.size() == before) libraries.missing.push_back(name);
    }
  }
  return libraries;
}

}  // namespace ffmafix::cli
