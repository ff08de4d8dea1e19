#include "rewriter/translate.hpp"

#include <algorithm>

#include "rewriter/backend/backend.hpp"
#include "rewriter/backend/marks.hpp"
#include "rewriter/check/check.hpp"
#include "rewriter/cubin/target.hpp"
#include "rewriter/exact_functions.hpp"
#include "rewriter/ir/install.hpp"
#include "rewriter/ir/lift.hpp"
#include "rewriter/promises.hpp"
#include "rewriter/rules/idioms/forms.hpp"
#include "rewriter/support/parallel.hpp"
#include "rewriter/written_fmas.hpp"

namespace ffmafix {
namespace {

using backend::Loss;

/// What is to be done with one code section.
struct Job {
  const ir::CodeSection* code = nullptr;
  Rules rules;
  Mode mode = Mode::safe;
  Loss earlier_loss = Loss::none;
  check::Promise promise;  ///< known once the function is lifted
  const WrittenFmas* written = nullptr;
  std::span<const RuleRow> trial_rules;
  bool uses_cheap_forms = true;
};

KernelReport report_as_is(isa::Arch arch, const cubin::Section& section,
                          const ir::CodeSection& code) {
  KernelReport report{.name = std::string(cubin::function_name(section))};
  report.left = report.found = count_by_rule(section.data);
  report.other_tensor = count_other_tensor(arch, section.data);
  report.registers_after = report.registers_before = code.resources.register_count;
  report.code_bytes_after = report.code_bytes_before = section.data.size();
  return report;
}

/// Reports what the plan makes of each FFMA. Returns what is lost by that.
Loss report_ffmas(const rules::Plan& plan, KernelReport& report) {
  Loss loss = Loss::none;
  for (const ir::Block& block : plan.function.blocks) {
    for (const ir::Instruction& instruction : block.instructions) {
      if (!isa::is_ffma(instruction.word)) continue;
      const ir::Origin origin = *instruction.origin;
      const bool is_sensitive = plan.sensitive.contains(origin);
      const rules::Replacement* replacement = plan.covering(origin);
      if (replacement == nullptr) continue;
      const rules::Fidelity fidelity = replacement->fidelity;
      const bool is_exact =
          fidelity == rules::Fidelity::same_bits &&
          (plan.mode == Mode::exact || (is_sensitive && spares_sensitive(plan.mode)));
      ++(is_exact ? report.ffma_exact : report.ffma_split);
      if (fidelity == rules::Fidelity::same_bits) continue;
      const bool loses_accuracy = is_sensitive && fidelity == rules::Fidelity::rounded_twice;
      loss = std::max(loss, loses_accuracy ? Loss::sensitive : Loss::ordinary);
    }
  }
  return loss;
}

Loss loss_in_products(const Job& job, const KernelReport& report) {
  const bool is_lost = std::ranges::any_of(all_rules(), [&](const RuleRow& row) {
    return row.changes_bits && job.rules.has(row.rule) && report.found[row.rule] != 0;
  });
  return is_lost && job.mode != Mode::exact ? Loss::ordinary : Loss::none;
}

/// While the plan holds the idioms alone.
void report_sensitive(const rules::Plan& plan, KernelReport& report) {
  if (plan.mode == Mode::split) return;
  for (const auto& [origin, reason] : plan.sensitive)
    report.sensitive.push_back(
        {ir::input_offset(origin), reason, plan.covering(origin) != nullptr});
}

FfmaNeeds find_needs(const ir::Function& function, const Job& job, KernelReport& report) {
  if (!job.rules.has(Rule::ffma)) return {};
  if (!spares_sensitive(job.mode)) return needs_of(function, job.mode);
  const auto written = job.written->offsets.find(function.name);
  if (written == job.written->offsets.end()) return needs_of(function, job.mode);
  FfmaNeeds needs = needs_of(function, job.mode, written->second);
  add_written_fmas(function, *job.written, needs.sensitive, report);
  return needs;
}

/// Lets each rule plan, and the back end apply that. Returns whether the function has changed.
Result<bool> rewrite(ir::Function& function, Job& job, KernelReport& report) {
  FfmaNeeds needs = find_needs(function, job, report);
  if (!job.uses_cheap_forms) do_without_cheap_forms(function, job.mode, needs);
  if (job.rules.has(Rule::ffma)) job.promise = promise_of(job.mode, needs);
  rules::Plan plan(function, job.mode, std::move(needs.sensitive));
  for (const RuleRow& row : all_rules()) {
    if (job.rules.has(row.rule)) plan.avoided.insert(row.instruction);
  }
  rules::replace_idioms(plan, needs.idioms);
  report_sensitive(plan, report);
  for (const RuleRow& row : all_rules()) {
    if (job.rules.has(row.rule) && report.found[row.rule] != 0) row.replace(plan);
  }
  for (const RuleRow& row : job.trial_rules) row.replace(plan);
  const Loss loss = std::max(report_ffmas(plan, report), loss_in_products(job, report));
  if (!plan.empty()) FFMAFIX_CHECK(backend::apply(plan, function));

  // Only the mark tells a later rewrite that a kept FFMA was written.
  const unsigned replaced_ffmas = report.ffma_split + report.ffma_exact;
  const bool keeps_some = (replaced_ffmas != 0 || report.ffma_written != 0) &&
                          replaced_ffmas != report.found[Rule::ffma];
  if (keeps_some) backend::mark_kept_ffmas(function);
  if (keeps_some || loss != Loss::none)
    backend::mark_loss(function, std::max(job.earlier_loss, loss));
  return !plan.empty() || keeps_some;
}

/// New code for one section, or nothing if it stays as it is.
Result<std::optional<ir::EmittedCode>> translate_section(const ir::Module& module, Job& job,
                                                         KernelReport& report) {
  if (first_found(report.found, job.rules) == nullptr && job.trial_rules.empty())
    return std::nullopt;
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
    const Loss loss = backend::marked_loss(section.data);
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
    reports[i] =
        report_as_is(module.arch, module.file.sections[jobs[i].code->index], *jobs[i].code);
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

/// The functions that get no cheap forms, and whether more of them could mend the last failure.
struct Fallback {
  std::set<std::string> functions;
  bool for_all = false;
  bool can_help = false;
};

Result<Translation> try_to_translate(ByteView bytes, const Policy& given, unsigned threads,
                                     const WrittenFmas& written,
                                     std::span<const RuleRow> trial_rules, Fallback& fallback) {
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
  for (Job& job : jobs) {
    job.written = &written;
    job.trial_rules = trial_rules;
    const std::string name(cubin::function_name(module.file.sections[job.code->index]));
    job.uses_cheap_forms = !fallback.for_all && !fallback.functions.contains(name);
  }
  FFMAFIX_TRY(ir::NewCode new_code, translate_sections(module, jobs, threads, report.kernels));
  if (new_code.empty()) return as_it_is(Outcome::unchanged);
  report.untested_toolkit = note_if_untested(module.toolkit);
  check::Promises promises;
  for (Job& job : jobs) promises[job.code->index] = std::move(job.promise);
  FFMAFIX_TRY(Bytes rewritten, ir::install(std::move(module), std::move(new_code)));
  if (auto checked = check::verify(bytes, rewritten, threads, promises); !checked) {
    Error error = checked.error();
    if (checked.error().kind == check::Rejection::Kind::original) return Failure(std::move(error));
    fallback.can_help = true;
    error.cause = "the rewrite fails its independent check: " + error.cause;
    error.remedy = "try another mode, and report this kernel to ffmafix";
    return Failure(std::move(error));
  }
  report.outcome = Outcome::rewritten;
  return Translation{std::move(rewritten), std::move(report)};
}

}  // namespace

/// The check cannot follow the cheap forms in every context. Such a function gets exact sequences
/// in their place, and is checked again.
Result<Translation> translate(ByteView bytes, const Policy& given, unsigned threads,
                              const WrittenFmas& written, std::span<const RuleRow> trial_rules) {
  constexpr std::size_t kMostAlone = 8;  // each costs another pass over the cubin
  for (Fallback fallback;;) {
    Result<Translation> translation =
        try_to_translate(bytes, given, threads, written, trial_rules, fallback);
    if (translation || !std::exchange(fallback.can_help, false) || fallback.for_all ||
        !fallback.functions.insert(translation.error().kernel).second)
      return translation;
    fallback.for_all = fallback.functions.size() > kMostAlone;
  }
}

}  // namespace ffmafix
