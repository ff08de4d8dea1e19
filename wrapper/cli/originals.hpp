#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "rewriter/support/bytes.hpp"
#include "rewriter/support/error.hpp"
#include "wrapper/process/descriptor.hpp"

namespace ffmafix::cli {

/// For one of the files that are kept beside a rewrite, the file to which it belongs.
std::optional<std::filesystem::path> owner_of_kept_file(const std::filesystem::path& path);

/// A file that is rewritten in place, with its original and a record of both beside it. Their names
/// start with a dot, since ldconfig and loaders of plug-ins take any name that starts like a
/// library's. Every change is a rename, in such an order that each state between two is sound.
class InstalledFile {
 public:
  enum class State {
    stock,      ///< nothing is kept for it, or what is kept equals it
    rewritten,  ///< it is our rewrite of the kept original
    replaced,   ///< an original is kept, but something else has replaced or removed our rewrite
  };

  /// `path` is no symbolic link. Waits for any other ffmafix that works in its folder.
  explicit InstalledFile(std::filesystem::path path);

  /// To be called first. Fails for a rewrite whose original is lost or has changed.
  Result<State> inspect();

  /// The file that a rewrite starts from.
  std::filesystem::path source() const { return state_ == State::rewritten ? original() : path_; }
  std::filesystem::path original() const;
  /// Where `install` puts the original of a file that was replaced.
  std::filesystem::path superseded() const;

  /// Puts a rewrite of `source` in the file's place.
  Status install(std::span<const ByteView> parts);

  /// Brings the original back and removes what was kept, unless the file was replaced.
  Status restore();

 private:
  struct Record {
    std::string original;
    std::vector<std::string> rewrites;
  };

  std::filesystem::path beside(std::string_view suffix) const;
  Record read_record() const;
  Status write_record(const Record& record) const;
  Status keep_original() const;
  Status move(const std::filesystem::path& from, const std::filesystem::path& to) const;
  Status install_or_fail(std::span<const ByteView> parts);

  std::filesystem::path path_;
  process::Descriptor folder_;
  State state_ = State::stock;
  std::string digest_, original_digest_;  ///< known in the state `rewritten`
};

}  // namespace ffmafix::cli
