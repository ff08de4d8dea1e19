#include "wrapper/nvcc/execute.hpp"

#include <unistd.h>

#include <csignal>
#include <map>
#include <mutex>

#include <fmt/core.h>

#include "rewriter/support/file.hpp"
#include "wrapper/nvcc/console.hpp"
#include "wrapper/nvcc/dependencies.hpp"
#include "wrapper/nvcc/link_audit.hpp"
#include "wrapper/nvcc/marked_build.hpp"
#include "wrapper/nvcc/options.hpp"
#include "wrapper/nvcc/prune.hpp"
#include "wrapper/nvcc/schedule.hpp"
#include "wrapper/nvcc/time_log.hpp"

namespace ffmafix::nvcc {
namespace fs = std::filesystem;
namespace {

/// Linux takes no single argument of 128 KiB, so a longer command reaches the shell as a file.
constexpr std::size_t kLongestShellArgument = 120 << 10;

/// Spares a stream, such as the /dev/null of `-o /dev/null`.
void remove_file(const std::string& file) {
  std::error_code error;
  if (fs::is_regular_file(file, error) && !is_stream(file)) ::unlink(file.c_str());
}

bool is_timed(Role role) {
  return role != Role::assignment && role != Role::removal && role != Role::dependencies &&
         role != Role::folder;
}

class Executor {
 public:
  Executor(const std::vector<Step>& steps, const Request& request, CubinRewriter& rewriter,
           const process::InterruptGuard& guard)
      : steps_(steps), request_(request), rewriter_(rewriter), guard_(guard) {}

  Executed run_all() {
    run_in_order(prerequisites_of(steps_), arguments().threads(),
                 [this](std::size_t index) { return run_and_record(index); });
    if (result_.code != 0) remove_temporaries();
    if (arguments().has("-time")) {
      const Status logged = append_time_rows(arguments().last("-time"), time_rows_);
      if (!logged) record_failure(logged.error());
    }
    for (auto& [index, cubin] : cubins_) result_.cubins.push_back(std::move(cubin));
    return std::move(result_);
  }

 private:
  const Arguments& arguments() const { return request_.arguments; }

  bool run_and_record(std::size_t index) {
    const Step& step = steps_[index];
    const bool started = !guard_.interrupted();
    if (started && arguments().is_verbose()) print(stderr, printed(step));
    const auto start = std::chrono::steady_clock::now();
    const Result<int> code = started ? run(index) : kFatal;
    if (started && code != 0 && guard_.interrupted()) discard_output(step);

    const std::lock_guard lock(mutex_);
    if (arguments().has("-time") && is_timed(step.role)) {
      time_rows_ += time_row(step, std::chrono::steady_clock::now() - start);
    }
    if (!code) {
      record_failure(code.error());
    } else if (*code != 0 && result_.code == 0) {
      result_.code = *code;
      if (!guard_.interrupted()) explain_exit(step, *code);
    }
    return code == 0;
  }

  /// Steps that fail side by side mostly do so for one reason, so only the first is told.
  void record_failure(const Error& error) {
    if (result_.code != 0) return;
    print_problem("error", error);
    result_.code = kFatal;
  }

  void explain_exit(const Step& step, int code) const {
    const int signal = code - 128;
    if (signal > 0 && signal < SIGRTMIN && step.role != Role::user_program) {
      print_problem("error", {fmt::format("'{}' died due to signal {}",
                                          plain_name(step.words[0].value), signal)});
    }
    if (arguments().is_verbose()) print(stderr, fmt::format("# --error {:#x} --\n", code));
  }

  void discard_output(const Step& step) const {
    guard_.await_descendants();
    if (const Word* output = step.output()) remove_file(output->value);
    if (step.role == Role::fatbinary) remove_file(step.after_prefix("--create="));
  }

  /// The plan's last steps remove what --objdir-as-tempdir put beside the output.
  void remove_temporaries() const {
    for (auto step = steps_.rbegin(); step != steps_.rend() && step->role == Role::removal;
         ++step) {
      remove_file(step->words[0].value);
    }
  }

  Result<int> run(std::size_t index) {
    const Step& step = steps_[index];
    switch (step.role) {
      case Role::assignment: assign(step.text); return 0;
      case Role::removal: remove_file(step.words[0].value); return 0;
      case Role::folder: return 0;
      case Role::dependencies: return filter_dependencies(index);
      case Role::mark:
      case Role::assemble_marked: return build_marked(step);
      case Role::rewrite: return rewrite(index);
      case Role::audit: return audit(step);
      case Role::prune_check: return check_pruning(step);
      default: return run_command(index);
    }
  }

  /// Safe without the lock, since an assignment never runs beside another step.
  void assign(const std::string& text) {
    const std::size_t equals = text.find('=');
    const std::string name = text.substr(0, equals);
    // nvcc only shows these two, with quotes added.
    if (name == "NVCC_PREPEND_FLAGS" || name == "NVCC_APPEND_FLAGS") return;
    environment_[name] = text.substr(equals + 1);
  }

  Result<int> run_command(std::size_t index) {
    const Step& step = steps_[index];
    process::Command command = process::shell(step.text);
    if (step.text.size() > kLongestShellArgument) {
      const fs::path script = request_.scratch / fmt::format("step-{}.sh", index);
      FFMAFIX_CHECK(write_file(script, as_bytes(step.text)));
      command.words = {command.words[0], script};
    }
    command.environment = environment_;
    const bool is_users = step.role == Role::user_program;
    if (!is_users) command.environment["TMPDIR"] = request_.scratch;
    // Steps that run side by side would mix their diagnostics.
    const bool held_back = arguments().threads() > 1 && !is_users;
    FFMAFIX_TRY(
        const process::Finished finished,
        process::run(command, held_back ? process::Output::capture : process::Output::inherit));
    print(stdout, finished.out);
    print(stderr, finished.err);
    return finished.code;
  }

  /// The filter follows the steps that preprocess its source.
  Result<int> filter_dependencies(std::size_t index) const {
    std::string source;
    std::vector<std::string> texts;
    for (std::size_t at = index; at-- > 0 && steps_[at].role == Role::preprocess;) {
      const Step& step = steps_[at];
      const auto output = step.index_after("-o");
      if (!output || (!texts.empty() && step.words[*output - 2].value != source)) break;
      source = step.words[*output - 2].value;
      FFMAFIX_TRY(const std::string file, expand(step.words[*output], environment_));
      FFMAFIX_TRY(const Bytes text, read_file(file));
      texts.emplace(texts.begin(), as_text(text));
    }
    if (texts.empty()) return fail("nvcc's plan filters dependencies that no step has produced");
    const std::string rule = dependency_rule(arguments(), source, texts);
    const Words& file = steps_[index].words;
    if (file.empty()) {
      print(stdout, rule);
    } else {
      FFMAFIX_CHECK(write_file(file[0].value, as_bytes(rule)));
    }
    return 0;
  }

  Result<int> build_marked(const Step& step) {
    MarkingStep marking{.command = step.words.end()[-3].value,
                        .environment = environment_,
                        .scratch = request_.scratch};
    FFMAFIX_TRY(marking.input, expand(step.words.end()[-2], environment_));
    FFMAFIX_TRY(marking.output, expand(step.words.back(), environment_));
    if (step.role == Role::assemble_marked) return make_marked_cubin(marking).map([] { return 0; });
    FFMAFIX_TRY(const std::optional<Error> warning, make_marked_ptx(marking));
    if (warning) rewriter_.warn(*warning);
    return 0;
  }

  Result<int> rewrite(std::size_t index) {
    std::vector<std::string> files;
    for (const Word& word : std::span(steps_[index].words).subspan(1)) {
      if (word.value.starts_with(kOwnPrefix)) continue;
      FFMAFIX_TRY(files.emplace_back(), expand(word, environment_));
    }
    FFMAFIX_TRY(ReportedCubin cubin, rewriter_.rewrite(files));
    const std::lock_guard lock(mutex_);
    cubins_.emplace(index, std::move(cubin));
    return 0;
  }

  int audit(const Step& step) const {
    std::vector<std::string> files;
    for (const Word& word : std::span(step.words).subspan(1)) {
      if (!word.value.starts_with(kOwnPrefix)) files.push_back(word.value);
    }
    return audit_link_inputs(files, arguments(), request_.policy) ? 0 : kFatal;
  }

  Result<int> check_pruning(const Step& step) const {
    FFMAFIX_TRY(const std::string original, expand(step.words.end()[-2], environment_));
    FFMAFIX_TRY(const std::string copy, expand(step.words.back(), environment_));
    return check_pruned(original, copy, arguments().settings) ? 0 : kFatal;
  }

  const std::vector<Step>& steps_;
  const Request& request_;
  CubinRewriter& rewriter_;
  const process::InterruptGuard& guard_;
  process::Environment environment_;

  std::mutex mutex_;  ///< for the members below
  Executed result_;
  std::map<std::size_t, ReportedCubin> cubins_;  ///< by step, so that threads cannot reorder them
  std::string time_rows_;
};

}  // namespace

Executed execute(const std::vector<Step>& steps, const Request& request, CubinRewriter& rewriter,
                 const process::InterruptGuard& guard) {
  return Executor(steps, request, rewriter, guard).run_all();
}

}  // namespace ffmafix::nvcc
