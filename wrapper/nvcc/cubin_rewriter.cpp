#include "wrapper/nvcc/cubin_rewriter.hpp"

#include <fmt/core.h>

#include "rewriter/support/file.hpp"
#include "rewriter/support/parallel.hpp"
#include "rewriter/written_fmas.hpp"
#include "wrapper/nvcc/console.hpp"
#include "wrapper/nvcc/plan.hpp"

namespace ffmafix::nvcc {

Result<std::vector<Substitute>> read_substitutes(const Settings& settings) {
  std::vector<Substitute> substitutes;
  for (const std::string& file : items_of(settings, "substitute")) {
    FFMAFIX_TRY(Bytes cubin, read_file(file));
    Result<Interface> interface = interface_of(cubin);
    if (!interface) return in_file(interface.error(), file);
    substitutes.push_back({file, std::move(cubin), std::move(*interface)});
  }
  return substitutes;
}

Failure unused_substitute(const Substitute& substitute) {
  const std::string cause =
      fmt::format("this command makes no {} cubin with the substitute's kernels",
                  substitute.interface.architecture);
  return in_file(fail(cause, "give it with the source and the options that it came from").value(),
                 substitute.file);
}

CubinRewriter::CubinRewriter(Policy policy, WrittenFma written_fma,
                             std::vector<Substitute> substitutes, std::size_t step_count)
    : policy_(std::move(policy)),
      written_fma_(written_fma),
      substitutes_(std::move(substitutes)),
      used_(substitutes_.size()),
      steps_left_(step_count) {}

Result<ReportedCubin> CubinRewriter::rewrite(std::span<const std::string> files) {
  const std::string &from = files.end()[-2], &to = files.back();
  FFMAFIX_TRY(const Bytes generated, read_file(from));
  FFMAFIX_TRY(const Substitute* substitute, substitute_for(generated));
  const bool is_given = !from.ends_with(".orig.cubin");
  const std::string name = substitute ? substitute->file : is_given ? from : plain_name(to);
  const Bytes& cubin = substitute ? substitute->cubin : generated;
  FFMAFIX_TRY(const Bytes marked, files.size() > 2 ? read_file(files[0]) : Bytes{});
  WrittenFmas written{.splits_links = written_fma_ == WrittenFma::automatic};
  if (!marked.empty()) {
    FFMAFIX_TRY(written.offsets, locate_written_fmas(cubin, generated, marked));
  }
  Result<Translation> translation = translate(cubin, policy_, usable_cores(), written);
  if (!translation) return in_file(translation.error(), name);
  FFMAFIX_CHECK(write_file(to, translation->cubin));
  warn_of(translation->report, name);
  return ReportedCubin{name, std::move(translation->report)};
}

void CubinRewriter::warn(const Error& warning) {
  const std::lock_guard lock(mutex_);
  if (warned_.insert(warning.cause).second) print_problem("warning", warning);
}

void CubinRewriter::warn_of(const CubinReport& report, const std::string& file) {
  std::vector<Error> warnings = report.shortfalls.messages();
  if (report.untested_toolkit) warnings.push_back(*report.untested_toolkit);
  for (const Error& error : warnings) warn(in_file(error, file).value());
}

Result<const Substitute*> CubinRewriter::substitute_for(ByteView generated) {
  if (substitutes_.empty()) return nullptr;
  FFMAFIX_TRY(const Interface interface, interface_of(generated));
  const std::lock_guard lock(mutex_);
  const bool is_last = steps_left_ > 0 && --steps_left_ == 0;
  const Substitute* chosen = nullptr;
  for (std::size_t index = 0; index < substitutes_.size(); ++index) {
    const Substitute& candidate = substitutes_[index];
    if (!chosen && is_meant_for(candidate.interface, interface)) {
      const Status same = check_same_kernels(candidate.interface, interface);
      if (!same) return in_file(same.error(), candidate.file);
      chosen = &candidate;
      used_[index] = true;
    }
    if (is_last && !used_[index]) return unused_substitute(candidate);
  }
  return chosen;
}

}  // namespace ffmafix::nvcc
