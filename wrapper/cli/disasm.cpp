#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <set>

#include "rewriter/files/device_file.hpp"
#include "rewriter/files/listing.hpp"
#include "rewriter/report/listing_text.hpp"
#include "wrapper/cli/subcommands.hpp"
#include "wrapper/process/process.hpp"

namespace ffmafix::cli {
namespace {

/// The images of a file that the options select, one after the other.
class Disassembly {
 public:
  explicit Disassembly(const Invocation& invocation)
      : options_{patterns_of(invocation.settings, "kernel"), invocation.has("control"),
                 invocation.has("live")},
        architectures_(items_of(invocation.settings, "arch")),
        in_colour_(isatty(STDOUT_FILENO) != 0 && process::variable("NO_COLOR").empty() &&
                   process::variable("TERM") != "dumb") {}

  Result<Exit> show(const DeviceFile& file, const DeviceFile* other) {
    if (other != nullptr && other->images.size() != file.images.size()) {
      return in_file(
          {fmt::format("it has {}, and {} has {}", counted(other->images.size(), "cubin"),
                       printable(file.path), file.images.size()),
           "compare a file with its own rewrite"},
          other->path);
    }
    for (std::size_t i = 0; i < file.images.size() && std::ferror(stdout) == 0; ++i) {
      if (!is_selected(file.images[i].architecture)) continue;
      const Status shown =
          file.images[i].kind == ImageKind::ptx ? show_ptx(file, i) : show_cubin(file, other, i);
      if (!shown) complain(shown.error());
    }
    complain_of_unread(file);
    if (other != nullptr) complain_of_unread(*other);
    if (!causes_.empty()) return Exit::error;
    if (!has_shown_code_)
      return in_file(
          {"none of its code is selected", "`ffmafix audit` lists its architectures and kernels"},
          file.path);
    return Exit::success;
  }

 private:
  /// A library has hundreds of cubins for each architecture that we lack.
  void complain(const Error& error) {
    if (causes_.insert(error.cause).second) print_error(error);
  }

  void complain_of_unread(const DeviceFile& file) {
    for (const Image& image : file.unread) {
      if (is_selected(image.architecture)) complain(file.unread_error(image));
    }
  }

  /// An image outside a fatbin tells its architecture only once it is read.
  bool is_selected(const std::string& architecture) const {
    return architectures_.empty() || architecture.empty() ||
           std::ranges::count(architectures_, architecture) != 0;
  }

  template <class Read>
  static auto read_image(const DeviceFile& file, std::size_t index, Read read)
      -> decltype(read(ByteView{})) {
    auto result = unpack(file.images[index].payload).and_then(read);
    if (!result) return in_file(in_image(result.error(), file.images[index]).value(), file.path);
    return result;
  }

  void print_heading(const DeviceFile& file, std::size_t index, std::string_view architecture) {
    fmt::print("{}// {}{}{}\n", std::exchange(has_shown_code_, true) ? "\n" : "",
               printable(full_name(file.path, file.images[index].location)),
               architecture.empty() ? "" : ": ", architecture);
  }

  Status show_ptx(const DeviceFile& file, std::size_t index) {
    FFMAFIX_TRY(const std::string text,
                read_image(file, index, [&](ByteView bytes) { return list_ptx(bytes, options_); }));
    if (text.empty()) return {};
    if (file.images.size() > 1) print_heading(file, index, file.images[index].architecture);
    has_shown_code_ = true;
    fmt::print("{}", text);
    return {};
  }

  Status show_cubin(const DeviceFile& file, const DeviceFile* other, std::size_t index) {
    const auto list = [&](ByteView bytes) { return list_cubin(bytes, options_); };
    FFMAFIX_TRY(const Listing listing, read_image(file, index, list));
    FFMAFIX_TRY(Listing others, other != nullptr ? read_image(*other, index, list) : Listing{});
    if (!is_selected(listing.architecture) ||
        (listing.functions.empty() && !options_.kernels.empty()))
      return {};
    print_heading(file, index, listing.architecture);
    for (const ListedFunction& function : listing.functions) {
      const auto twin = std::ranges::find(others.functions, function.name, &ListedFunction::name);
      const ListedFunction right =
          twin != others.functions.end() ? std::exchange(*twin, {}) : ListedFunction{};
      fmt::print("\n{}",
                 other != nullptr ? to_text(function, right, in_colour_) : to_text(function));
    }
    for (const ListedFunction& function : others.functions) {
      if (!function.name.empty()) fmt::print("\n{}", to_text({}, function, in_colour_));
    }
    return {};
  }

  const ListingOptions options_;
  const std::vector<std::string> architectures_;
  const bool in_colour_;
  bool has_shown_code_ = false;
  std::set<std::string> causes_;
};

Result<Exit> disassemble(const Invocation& invocation) {
  const bool shows_ptx = invocation.has("ptx");
  for (const char* option : {"diff", "control", "live"}) {
    if (shows_ptx && invocation.has(option))
      return fail(fmt::format("--{} applies to cubins, not to PTX", option),
                  "leave out one of the two options");
  }
  const ImageKind kind = shows_ptx ? ImageKind::ptx : ImageKind::cubin;
  FFMAFIX_TRY(const DeviceFile file, open_device_file(invocation.operands[0], kind));
  if (!invocation.has("diff")) return Disassembly(invocation).show(file, nullptr);
  FFMAFIX_TRY(DeviceFile other, open_device_file(value_of(invocation.settings, "diff"), kind));
  remove_compiled_cubins(other, file);
  return Disassembly(invocation).show(file, &other);
}

}  // namespace

Subcommand disasm_subcommand() {
  return {
      .name = "disasm",
      .help = "Print the SASS of a file, or of a file and its rewrite side by side",
      .operands = {{"FILE", "a cubin, PTX file, fatbin, object, archive, library or executable"}},
      .options = {{"kernel", "GLOB", "only these kernels and functions; repeatable", true},
                  {"arch", "ARCH", "only code for sm_NN or compute_NN; repeatable", true},
                  {"control", "", "show waits, scoreboards, yield flags and stalls"},
                  {"live", "", "show the registers that are live before each instruction"},
                  {"diff", "OTHER", "show OTHER beside FILE, and mark what differs"},
                  {"ptx", "", "print the PTX instead"}},
      .run = disassemble};
}

}  // namespace ffmafix::cli
