#include "wrapper/nvcc/link_inputs.hpp"

#include <algorithm>
#include <filesystem>

#include "rewriter/support/file.hpp"
#include "rewriter/support/text.hpp"

namespace ffmafix::nvcc {
namespace fs = std::filesystem;
namespace {

constexpr std::string_view kRuntimeLibraries[] = {"cudadevrt", "cudart",  "cudart_static",
                                                  "dl",        "pthread", "rt"};
constexpr std::string_view kSystemFolders[] = {"/usr/local/lib", "/usr/lib/x86_64-linux-gnu",
                                               "/usr/lib/aarch64-linux-gnu", "/usr/lib64",
                                               "/usr/lib"};
/// Options whose next word is no input, even if such a file exists.
constexpr std::string_view kNamingOptions[] = {"-o", "-soname", "-h", "-T", "-Map", "--out-implib"};

bool is_file(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

/// The words that reach the linker, with `-Wl,` lists and `@` files opened and `-l x` as one word.
std::vector<std::string> linker_words(const Step& link) {
  std::vector<std::string> words;
  const auto add = [&](const std::string& word) {
    if (!words.empty() && (words.back() == "-L" || words.back() == "-l")) {
      words.back() += word;
    } else if (word != "-Xlinker" && word != "-Wl") {
      words.push_back(word);
    }
  };
  for (std::size_t index = 1; index < link.words.size(); ++index) {
    const std::string& word = link.words[index].value;
    for (const std::string& part :
         word.starts_with("-Wl,") ? split(word, ',') : std::vector{word}) {
      if (!part.starts_with('@')) {
        add(part);
      } else if (const Result<Bytes> listed = read_file(part.substr(1))) {
        for (const Word& inner : split_words(as_text(*listed))) add(inner.value);
      }
    }
  }
  return words;
}

std::vector<std::string> library_folders(const std::vector<std::string>& words) {
  std::vector<std::string> folders;
  for (const std::string& word : words) {
    if (word.starts_with("-L")) folders.push_back(word.substr(2));
  }
  for (std::string& folder : split(process::variable("LIBRARY_PATH"), ':')) {
    if (!folder.empty()) folders.push_back(std::move(folder));
  }
  folders.insert(folders.end(), std::begin(kSystemFolders), std::end(kSystemFolders));
  return folders;
}

/// The file that `-lNAME` stands for, or "".
std::string find_library(const std::string& name, const std::vector<std::string>& folders,
                         bool is_static) {
  std::vector<std::string> files = {"lib" + name + ".so", "lib" + name + ".a"};
  if (is_static) files.erase(files.begin());
  if (name.starts_with(':')) files = {name.substr(1)};
  for (const fs::path folder : folders) {
    // A stub has no code: the library that will be loaded is further on.
    if (folder.filename() == "stubs") continue;
    for (const std::string& file : files) {
      if (is_file(folder / file)) return folder / file;
    }
  }
  return "";
}

}  // namespace

std::vector<std::string> link_inputs(const Step& link, const std::set<std::string>& generated) {
  const std::vector<std::string> words = linker_words(link);
  const std::vector<std::string> folders = library_folders(words);
  std::vector<std::string> inputs;
  std::set<fs::path> known;
  bool is_static = link.has("-static");
  for (std::size_t index = 0; index < words.size(); ++index) {
    const std::string& word = words[index];
    std::string file;
    if (std::ranges::count(kNamingOptions, word) != 0) {
      ++index;
    } else if (word == "-Bstatic" || word == "-Bdynamic") {
      is_static = word == "-Bstatic";
    } else if (word.starts_with("-l")) {
      const std::string name = word.substr(2);
      if (std::ranges::count(kRuntimeLibraries, name) == 0) {
        file = find_library(name, folders, is_static);
      }
    } else if (!word.starts_with('-') && !generated.contains(word)) {
      file = word;
    }
    if (is_file(file) && known.insert(fs::canonical(file)).second) inputs.push_back(file);
  }
  return inputs;
}

}  // namespace ffmafix::nvcc
