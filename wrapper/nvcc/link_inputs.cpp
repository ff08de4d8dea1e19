#include "wrapper/nvcc/link_inputs.hpp"

#include <algorithm>
#include <filesystem>

#include "rewriter/container/archive.hpp"
#include "rewriter/container/format.hpp"
#include "rewriter/files/device_code.hpp"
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
constexpr std::string_view kStaticOptions[] = {"-Bstatic", "-dn", "-non_shared", "-static"};
constexpr std::string_view kDynamicOptions[] = {"-Bdynamic", "-dy", "-call_shared"};

bool is_file(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(path, error);
}

/// "-Ldir" for "--library-path=dir", and "-l" for "--library".
std::string short_spelling(const std::string& word) {
  const std::size_t equals = word.find('=');
  const std::string name = word.substr(0, equals);
  if (name != "--library" && name != "--library-path") return word;
  return (name == "--library" ? "-l" : "-L") +
         (equals == std::string::npos ? "" : word.substr(equals + 1));
}

/// The words that reach the linker, with `-Wl,` lists and `@` files opened and `-l x` as one word.
std::vector<std::string> linker_words(const Step& link) {
  std::vector<std::string> words;
  const auto add = [&](const std::string& word) {
    if (word == "-Xlinker" || word == "-Wl") return;
    if (!words.empty() && (words.back() == "-L" || words.back() == "-l")) {
      words.back() += word;
    } else {
      words.push_back(short_spelling(word));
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

/// The words of a linker script that stands for other files, as `GROUP(libk.a -lm)` does.
std::vector<std::string> script_words(ByteView bytes) {
  constexpr std::size_t kLongestScript = 1 << 20;
  if (bytes.size() > kLongestScript) return {};
  std::string text(as_text(bytes));
  if (!contains(text, "INPUT") && !contains(text, "GROUP")) return {};
  std::ranges::replace_if(
      text, [](char c) { return c == '(' || c == ')' || c == ','; }, ' ');
  std::vector<std::string> words;
  for (Word& word : split_words(text, Syntax::options_file)) words.push_back(std::move(word.value));
  return words;
}

/// Collects the files that hold the code, past those that only name others.
class Collector {
 public:
  Collector(std::vector<std::string> folders, bool is_static)
      : folders_(std::move(folders)), is_static_(is_static) {}

  void add_word(const std::string& word) {
    if (std::ranges::count(kStaticOptions, word) != 0) {
      is_static_ = true;
    } else if (std::ranges::count(kDynamicOptions, word) != 0) {
      is_static_ = false;
    } else if (word.starts_with("-l")) {
      const std::string name = word.substr(2);
      if (std::ranges::count(kRuntimeLibraries, name) == 0) {
        add_file(find_library(name, folders_, is_static_));
      }
    } else if (!word.starts_with('-')) {
      add_file(word);
    }
  }

  std::vector<std::string> finish() { return std::move(inputs_); }

 private:
  void add_file(const fs::path& file) {
    if (!is_file(file) || !known_.insert(fs::canonical(file)).second) return;
    // What cannot be read is listed, so that the audit says why.
    const Result<MappedFile> mapped = MappedFile::open(file);
    if (!mapped || !add_named_by(mapped->bytes(), file.parent_path())) inputs_.push_back(file);
  }

  /// False for a file that is neither a thin archive nor a linker script.
  bool add_named_by(ByteView bytes, const fs::path& folder) {
    if (as_text(bytes).starts_with(container::kThinArchiveMagic)) {
      const auto members = container::thin_archive_files(bytes);
      if (!members) return false;
      for (const std::string& member : *members) add_file(folder / member);
      return true;
    }
    if (container::format_of(bytes) != container::Format::foreign) return false;
    const std::vector<std::string> words = script_words(bytes);
    for (const std::string& word : words) {
      if (is_file(folder / word)) {
        add_file(folder / word);
      } else {
        add_word(word.starts_with('-') || is_file(word) ? word : "-l:" + word);
      }
    }
    return !words.empty();
  }

  std::vector<std::string> folders_;
  bool is_static_;
  std::set<fs::path> known_;
  std::vector<std::string> inputs_;
};

}  // namespace

std::vector<std::string> link_inputs(const Step& link, const std::set<std::string>& generated) {
  const std::vector<std::string> words = linker_words(link);
  Collector collector(library_folders(words), link.has("-static"));
  for (std::size_t index = 0; index < words.size(); ++index) {
    if (std::ranges::count(kNamingOptions, words[index]) != 0) {
      ++index;
    } else if (!generated.contains(words[index])) {
      collector.add_word(words[index]);
    }
  }
  return collector.finish();
}

}  // namespace ffmafix::nvcc
