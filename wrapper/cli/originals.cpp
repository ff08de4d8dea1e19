#include "wrapper/cli/originals.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <xxhash.h>

#include <algorithm>
#include <cerrno>
#include <memory>

#include <fmt/core.h>

#include "rewriter/container/mapped_file.hpp"
#include "rewriter/support/file.hpp"
#include "rewriter/support/file_metadata.hpp"
#include "rewriter/support/text.hpp"
#include "wrapper/process/interrupt.hpp"

namespace ffmafix::cli {
namespace {

namespace fs = std::filesystem;

// Users' folders hold these names and the record's form, so they never change.
constexpr std::string_view kOriginalSuffix = ".ffmafix-original";
constexpr std::string_view kRecordSuffix = ".ffmafix-record";
constexpr std::string_view kSupersededSuffix = ".ffmafix-superseded";
/// Unfinished files. Their names are fixed, so that the next command clears what a kill has left.
constexpr std::string_view kNewCodeSuffix = ".ffmafix-new";
constexpr std::string_view kNewKeptSuffix = ".ffmafix-part";

Failure cannot(std::string_view action, const fs::path& path) {
  return in_file({fmt::format("cannot {}: {}", action, std::generic_category().message(errno))},
                 path.string());
}

class Digest {
 public:
  Digest() {
    if (!state_) throw std::bad_alloc();
    XXH3_128bits_reset(state_.get());
  }

  void add(ByteView bytes) { XXH3_128bits_update(state_.get(), bytes.data(), bytes.size()); }
  std::string text() const {
    const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
    return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
  }

 private:
  std::unique_ptr<XXH3_state_t, decltype(&XXH3_freeState)> state_{XXH3_createState(),
                                                                  &XXH3_freeState};
};

Result<std::string> digest_of(const fs::path& path) {
  const process::Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return cannot("read it", path);
  Digest digest;
  Bytes buffer(1 << 20);
  while (const ssize_t count = ::read(file.get(), buffer.data(), buffer.size())) {
    if (count < 0) return cannot("read it", path);
    digest.add(ByteView(buffer).first(count));
  }
  return digest.text();
}

/// Makes `path` anew, with the metadata of `model` if there is one, and waits until it is on disk.
bool write_durably(const fs::path& path, std::span<const ByteView> parts, const fs::path& model) {
  const std::optional<FileMetadata> metadata = read_metadata(model);
  ::unlink(path.c_str());
  const process::Descriptor file(
      ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, metadata ? 0600 : 0644));
  if (!file) return false;
  for (ByteView part : parts) {
    while (!part.empty()) {
      const ssize_t count = ::write(file.get(), part.data(), part.size());
      if (count < 0) return false;
      part = part.subspan(count);
    }
  }
  if (metadata && (errno = apply_metadata(file.get(), *metadata)) != 0) return false;
  return ::fsync(file.get()) == 0;
}

bool is_present(const fs::path& path) {
  std::error_code error;
  return fs::exists(fs::symlink_status(path, error));
}

}  // namespace

std::optional<fs::path> owner_of_kept_file(const fs::path& path) {
  const std::string name = path.filename();
  for (const std::string_view suffix :
       {kOriginalSuffix, kRecordSuffix, kSupersededSuffix, kNewCodeSuffix, kNewKeptSuffix}) {
    if (name.starts_with('.') && name.ends_with(suffix) && name.size() > suffix.size() + 1) {
      return path.parent_path() / name.substr(1, name.size() - suffix.size() - 1);
    }
  }
  return std::nullopt;
}

InstalledFile::InstalledFile(fs::path path)
    : path_(std::move(path)),
      folder_(::open(path_.has_parent_path() ? path_.parent_path().c_str() : ".",
                     O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
  if (folder_) ::flock(folder_.get(), LOCK_EX);
}

fs::path InstalledFile::beside(std::string_view suffix) const {
  return path_.parent_path() / fmt::format(".{}{}", path_.filename().string(), suffix);
}

fs::path InstalledFile::original() const { return beside(kOriginalSuffix); }
fs::path InstalledFile::superseded() const { return beside(kSupersededSuffix); }

InstalledFile::Record InstalledFile::read_record() const {
  Record record;
  const Bytes bytes = read_file(beside(kRecordSuffix)).value_or(Bytes{});
  for (const std::string& line : split(as_text(bytes), '\n')) {
    const std::vector<std::string> words = split(trim(line), ' ');
    if (words.front() == "original") record.original = words.back();
    if (words.front() == "rewrite") record.rewrites.push_back(words.back());
  }
  return record;
}

Status InstalledFile::write_record(const Record& record) const {
  std::string text =
      "# XXH128 digests, by which `ffmafix restore` tells a rewrite from an upgrade\n";
  text += fmt::format("original {}\n", record.original);
  for (const std::string& digest : record.rewrites) text += fmt::format("rewrite {}\n", digest);
  const ByteView bytes = as_bytes(text);
  if (!write_durably(beside(kNewKeptSuffix), {&bytes, 1}, {})) return cannot("record it", path_);
  return move(beside(kNewKeptSuffix), beside(kRecordSuffix));
}

Status InstalledFile::move(const fs::path& from, const fs::path& to) const {
  if (::rename(from.c_str(), to.c_str()) != 0) return cannot("replace it", to);
  ::fsync(folder_.get());
  return {};
}

Result<InstalledFile::State> InstalledFile::inspect() {
  const Record record = read_record();
  const bool has_original = is_present(original());
  if (!has_original && record.rewrites.empty()) return state_ = State::stock;
  std::error_code error;
  if (!fs::is_regular_file(fs::symlink_status(path_, error))) {
    return state_ = has_original ? State::replaced : State::stock;
  }
  FFMAFIX_TRY(digest_, digest_of(path_));
  if (has_original) {
    FFMAFIX_TRY(original_digest_, digest_of(original()));
  }
  if (digest_ == original_digest_) return state_ = State::stock;
  if (std::ranges::count(record.rewrites, digest_) == 0) {
    return state_ = has_original ? State::replaced : State::stock;
  }
  if (original_digest_ == record.original) return state_ = State::rewritten;
  return in_file(
      {fmt::format("this is a rewrite, and its original {} {}", original().filename().string(),
                   has_original ? "has changed since" : "is gone"),
       "install the file again"},
      path_.string());
}

/// A hard link costs no room, and gives the file back to its other names when it is restored.
Status InstalledFile::keep_original() const {
  const fs::path part = beside(kNewKeptSuffix);
  ::unlink(part.c_str());
  if (::link(path_.c_str(), part.c_str()) != 0) {
    FFMAFIX_TRY(const auto file, container::MappedFile::open(path_));
    const ByteView bytes = file.bytes();
    if (!write_durably(part, {&bytes, 1}, path_)) return cannot("keep its original", path_);
  }
  return move(part, original());
}

Status InstalledFile::install_or_fail(std::span<const ByteView> parts) {
  if (!write_durably(beside(kNewCodeSuffix), parts, path_)) return cannot("write it", path_);
  Digest digest;
  for (const ByteView part : parts) digest.add(part);
  if (state_ == State::rewritten) {
    FFMAFIX_CHECK(write_record({original_digest_, {digest_, digest.text()}}));
  } else {
    // It may be the only stock copy, if the rewrite was merely stripped.
    if (state_ == State::replaced) FFMAFIX_CHECK(move(original(), superseded()));
    FFMAFIX_TRY(const std::string stock, digest_of(path_));
    FFMAFIX_CHECK(write_record({stock, {digest.text()}}));
    FFMAFIX_CHECK(keep_original());
  }
  return move(beside(kNewCodeSuffix), path_);
}

Status InstalledFile::install(std::span<const ByteView> parts) {
  const process::InterruptGuard guard;
  Status status = install_or_fail(parts);
  ::unlink(beside(kNewCodeSuffix).c_str());
  ::unlink(beside(kNewKeptSuffix).c_str());
  return status;
}

Status InstalledFile::restore() {
  ::unlink(beside(kNewCodeSuffix).c_str());
  ::unlink(beside(kNewKeptSuffix).c_str());
  if (state_ == State::replaced) return {};
  if (state_ == State::rewritten) FFMAFIX_CHECK(move(original(), path_));
  ::unlink(original().c_str());
  ::unlink(beside(kRecordSuffix).c_str());
  state_ = State::stock;
  return {};
}

}  // namespace ffmafix::cli
