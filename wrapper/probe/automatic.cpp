#include "wrapper/probe/automatic.hpp"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <fmt/core.h>

#include "rewriter/support/file.hpp"
#include "rewriter/support/version.hpp"
#include "wrapper/probe/measure.hpp"
#include "wrapper/process/descriptor.hpp"
#include "wrapper/process/process.hpp"

namespace ffmafix::probe {
namespace fs = std::filesystem;
namespace {

std::string text_in(const fs::path& file) {
  return std::string(as_text(read_file(file).value_or(Bytes{})));
}

/// All that can change the answer. An unlock takes a restart or another kernel module.
std::string circumstances() {
  return fmt::format(
      "ffmafix {}\n{}{}{}visible: {}\n", version(), text_in("/proc/sys/kernel/random/boot_id"),
      text_in("/proc/driver/nvidia/version"), text_in("/sys/module/nvidia/srcversion"),
      process::variable("CUDA_VISIBLE_DEVICES"));
}

fs::path made_cache_folder() {
  const Result<fs::path> folder = user_cache_folder();
  if (!folder) return {};
  std::error_code ignored;
  fs::create_directories(folder->parent_path(), ignored);
  ::mkdir(folder->c_str(), S_IRWXU);
  return *folder;
}

/// The setting, and after a line break what there is to say about it.
std::string answer_to(const std::vector<Measurement>& measurements) {
  const std::string note = rules_left_out(measurements);
  return card_setting(measurements) + (note.empty() ? "" : '\n' + note);
}

/// The last answer, under a lock: jobs that measured side by side would slow each other down.
/// Without a usable cache folder it holds nothing, and every call measures.
class Memory {
 public:
  Memory()
      : folder_(made_cache_folder()),
        lock_(::open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)) {
    if (lock_) ::flock(lock_.get(), LOCK_EX);
  }

  /// "" if there is none for today's circumstances.
  std::string recall() const {
    const std::string text = lock_ ? text_in(folder_ / kFile) : "";
    return text.starts_with(heading_) ? text.substr(heading_.size()) : "";
  }

  Result<std::vector<Measurement>> measure() const {
    FFMAFIX_TRY(std::vector<Measurement> measurements, measure_cards());
    const std::string answer = check_mufu(measurements) ? answer_to(measurements) : "";
    if (lock_) write_file(folder_ / kFile, as_bytes(heading_ + answer));
    return measurements;
  }

 private:
  static constexpr const char* kFile = "cards.txt";

  fs::path folder_;
  process::Descriptor lock_;
  std::string heading_ = circumstances();
};

}  // namespace

Result<Settings> with_measured_cards(Settings settings) {
  if (value_of(settings, "card") != "auto") return settings;
  const Memory memory;
  std::string answer = memory.recall();
  const auto cards = [&] { return answer.substr(0, answer.find('\n')); };
  if (!parse_cards(cards())) {
    FFMAFIX_TRY(const std::vector<Measurement> measurements, memory.measure());
    FFMAFIX_CHECK(check_mufu(measurements));
    answer = answer_to(measurements);
  }
  if (answer != cards())
    fmt::print(stderr, "ffmafix: warning: {}", answer.substr(cards().size() + 1));
  settings["card"] = {cards()};
  return settings;
}

Result<std::vector<Measurement>> measure_afresh() { return Memory().measure(); }

}  // namespace ffmafix::probe
