#include "rewriter/translate.hpp"

#include <algorithm>

#include "rewriter/check/check.hpp"
#include "rewriter/cubin/target.hpp"
#include "rewriter/exact_functions.hpp"
#include "rewriter/ir/install.hpp"
#include "rewriter/ir/lift.hpp"
#include "rewriter/passes/drain.hpp"
#include "rewriter/passes/exact_ffma.hpp"
#include "rewriter/passes/marks.hpp"
#include "rewriter/passes/replace_dp4a.hpp"
#include "rewriter/passes/split_ffma.hpp"
#include "rewriter/promises.hpp"
#include "rewriter/support/parallel.hpp"
#include "rewriter/written_fmas.hpp"

namespace ffmafix {
namespace {

using passes::Loss;

enum class Fate { split, exact, kept };

/// What is to be done with one code section.
struct Job {
  const ir::CodeSection* code = nullptr;
  Rules rules;
  Mode mode = Mode::safe;
  Loss earlier_loss = Loss::none;
  check::Promise promise;  ///< known once the function is lifted
  const WrittenFmas* written = nullptr;
};

struct Decision {
  std::vector<Fate> fates;  ///< by origin
  Loss loss = Loss::none;
};

KernelReport report_as_is(const cubin::Section& section, const ir::CodeSection& code) {
  KernelReport report{.name = std::string(cubin::function_name(section))};
  report.left = report.found = count_by_rule(section.data);
  report.registers_after = report.registers_before = code.resources.register_count;
  report.code_bytes_after = report.code_bytes_before = section.data.size();
  return report;
}

/// Decides what becomes of each FFMA, and reports it.
Decision decide(const ir::Function& function, Mode mode, const analysis::Sensitivity& sensitive,
                KernelReport& report) {
  Decision decision{std::vector<Fate>(function.original_instructions, Fate::kept)};
  for (const ir::Block& block : function.blocks) {
    for (const ir::Instruction& instruction : block.instructions) {
      if (!isa::is_ffma(instruction.word)) continue;
      const ir::Origin origin = *instruction.origin;
      const bool is_sensitive = sensitive.contains(origin);
      const bool lossless = passes::split_is_exact(instruction);
      Fate fate = mode == Mode::exact ? Fate::exact : Fate::split;
      if (is_sensitive && (mode == Mode::safe || mode == Mode::throttled)) {
        report.sensitive.push_back({ir::input_offset(origin), sensitive.at(origin)});
        fate = mode == Mode::safe || lossless ? Fate::exact : Fate::kept;
      }
      report.ffma_split += fate == Fate::split ? 1 : 0;
      report.ffma_exact += fate == Fate::exact ? 1 : 0;
      if (fate == Fate::split && !lossless) {
        decision.loss = std::max(decision.loss, is_sensitive ? Loss::sensitive : Loss::ordinary);
      }
      decision.fates[unsigned(origin)] = fate == Fate::exact && lossless ? Fate::split : fate;
    }
  }
  return decision;
}

/// The passes, in order. Returns whether any had work.
Result<bool> rewrite(ir::Function& function, Job& job, KernelReport& report) {
  Decision decision;
  if (job.rules.has(Rule::ffma)) {
    // Mode split only needs them for the mark of its loss.
    auto sensitive =
        job.mode == Mode::exact ? analysis::Sensitivity{} : sensitive_ffmas_of(function);
    if (job.mode == Mode::safe || job.mode == Mode::throttled)
      add_written_fmas(function, *job.written, sensitive, report);
    job.promise = promise_of(job.mode, sensitive);
    decision = decide(function, job.mode, sensitive, report);
  }
  const std::vector<Fate>& fates = decision.fates;
  const auto with_fate = [&](Fate fate) {
    return [&fates, fate](const ir::Instruction& instruction) {
      return isa::is_ffma(instruction.word) && fates[unsigned(*instruction.origin)] == fate;
    };
  };
  const bool replaces_dp4a = job.rules.has(Rule::dp4a) && report.found[Rule::dp4a] != 0;
  const unsigned replaced_ffmas = report.ffma_split + report.ffma_exact;
  const bool is_unscheduled = passes::is_unscheduled(function);

  // The split comes first: it gains most from long blocks and from free registers.
  if (std::ranges::count(fates, Fate::split) != 0) {
    FFMAFIX_CHECK(passes::split_ffma(function, with_fate(Fate::split)));
  }
  if (replaces_dp4a) FFMAFIX_CHECK(passes::replace_dp4a(function));
  if (std::ranges::count(fates, Fate::exact) != 0) {
    FFMAFIX_CHECK(passes::make_ffma_exact(function, with_fate(Fate::exact)));
  }
  if (is_unscheduled) passes::drain_new_code(function);
  // Only the mark tells a later rewrite that a kept FFMA was written.
  const bool keeps_some = (replaced_ffmas != 0 || report.ffma_written != 0) &&
                          replaced_ffmas != report.found[Rule::ffma];
  if (keeps_some) passes::mark_kept_ffmas(function);
  if (keeps_some || decision.loss != Loss::none) {
    passes::mark_loss(function, std::max(job.earlier_loss, decision.loss));
  }
  return replaces_dp4a || replaced_ffmas != 0 || keeps_some;
}

/// New code for one section, or nothing if it stays as it is.
Result<std::optional<ir::EmittedCode>> translate_section(const ir::Module& module, Job& job,
                                                         KernelReport& report) {
  if (first_found(report.found, job.rules) == nullptr) return std::nullopt;
  FFMAFIX_TRY(ir::Function function, ir::lift(module, *job.code));
  FFMAFIX_TRY(const bool changed, rewrite(function, job, report));
  if (!changed) return std::nullopt;
  ir::EmittedCode emitted = ir::emit(function);
  report.left = count_by_rule(emitted.bytes);
  report.registers_after = std::max(report.registers_before, emitted.registers_needed);
  report.code_bytes_after = emitted.bytes.size();
  report.spill_bytes = emitted.added_stack;
  return emitted;
}

/// Gives each section its mode, and notes where an earlier rewrite has lost what that mode keeps.
Result<std::vector<Job>> plan_jobs(const ir::Module& module, const CubinPolicy& policy,
                                   Shortfalls& shortfalls) {
  FFMAFIX_TRY(const auto exact, find_exact_functions(module.file, policy, shortfalls));
  std::vector<Job> jobs;
  for (const auto& [index, code] : module.code) {
    const cubin::Section& section = module.file.sections[index];
    const std::string name(cubin::function_name(section));
    const Mode mode = exact.contains(name) ? Mode::exact : policy.mode;
    const Loss loss = passes::marked_loss(section.data);
    if (mode == Mode::exact && loss != Loss::none) {
      shortfalls.split.insert(name);
    } else if (policy.rules.has(Rule::ffma) && mode != Mode::split && loss == Loss::sensitive) {
      shortfalls.sensitive_split.insert(name);
    }
    jobs.push_back({&code, policy.rules, mode, loss});
  }
  return jobs;
}

Result<ir::NewCode> translate_sections(const ir::Module& module, std::vector<Job>& jobs,
                                       unsigned threads, std::vector<KernelReport>& reports) {
  reports.resize(jobs.size());
  std::vector<std::optional<ir::EmittedCode>> emitted(jobs.size());
  FFMAFIX_CHECK(for_each_index(jobs.size(), threads, [&](std::size_t i) -> Status {
    reports[i] = report_as_is(module.file.sections[jobs[i].code->index], *jobs[i].code);
    auto code = translate_section(module, jobs[i], reports[i]);
    if (!code) return in_kernel(code.error(), reports[i].name);
    emitted[i] = std::move(*code);
    return {};
  }));
  ir::NewCode new_code;
  for (std::size_t i = 0; i < jobs.size(); ++i) {
    if (emitted[i]) new_code.emplace(jobs[i].code->index, std::move(*emitted[i]));
  }
  return new_code;
}

std::optional<Error> note_if_untested(ToolkitRelease toolkit) {
  if (toolkit <= kTestedToolkits.newest) return std::nullopt;
  return Error{
      "code from CUDA " + toolkit.name() + " is untested: this ffmafix is tested with " +
          kTestedToolkits.name(),
      "it has passed the check; compare its results in mode exact with stock's, or update ffmafix"};
}

}  // namespace

Result<Translation> translate(ByteView bytes, const Policy& given, unsigned threads,
                              const WrittenFmas& written) {
  FFMAFIX_TRY(cubin::Cubin file, cubin::read(bytes));
  FFMAFIX_TRY(const cubin::Target target, cubin::target_of(file));
  CubinReport report{.architecture = target.name()};
  const auto as_it_is = [&](Outcome outcome) {
    report.outcome = outcome;
    return Translation{Bytes(bytes.begin(), bytes.end()), std::move(report)};
  };
  if (std::ranges::none_of(file.sections, cubin::is_code)) return as_it_is(Outcome::unchanged);
  const CubinPolicy policy = for_architecture(given, target.sm);
  if (policy.treatment == Treatment::refuse) return refuse_architecture(target.name());
  if (policy.treatment == Treatment::pass) return as_it_is(Outcome::passed);

  FFMAFIX_TRY(ir::Module module, ir::index_module(std::move(file), *isa::arch_of(target.sm)));
  FFMAFIX_TRY(std::vector<Job> jobs, plan_jobs(module, policy, report.shortfalls));
  for (Job& job : jobs) job.written = &written;
  FFMAFIX_TRY(ir::NewCode new_code, translate_sections(module, jobs, threads, report.kernels));
  if (new_code.empty()) return as_it_is(Outcome::unchanged);
  report.untested_toolkit = note_if_untested(module.toolkit);
  check::Promises promises;
  for (Job& job : jobs) promises[job.code->index] = std::move(job.promise);
  FFMAFIX_TRY(Bytes rewritten, ir::install(std::move(module), std::move(new_code)));
  if (auto checked = check::verify(bytes, rewritten, threads, promises); !checked) {
    Error error = checked.error();
    if (checked.error().kind == check::Rejection::Kind::original) return Failure(std::move(error));
    error.cause = "the rewrite fails its independent check: " + error.cause;
    error.remedy = "try another mode, and report this kernel to ffmafix";
    return Failure(std::move(error));
  }
  report.outcome = Outcome::rewritten;
  return Translation{std::move(rewritten), std::move(report)};
}

}  // namespace ffmafix
