#include "wrapper/preload/interceptor.hpp"

#include <dlfcn.h>
#include <pthread.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cfenv>

#include <fmt/core.h>

#include "rewriter/support/parallel.hpp"
#include "rewriter/version.hpp"
#include "wrapper/preload/selection.hpp"

namespace ffmafix::preload {
namespace {

// Some programs ignore the error, and go on without the kernel.
constexpr std::string_view kLoadFails = "error: a load fails, so do not trust this run's results: ";
constexpr std::string_view kNoCache = "warning: rewritten code is not cached: ";

/// Two builds of one version may translate differently.
std::string build_identity() {
  Dl_info info{};
  struct stat status {};
  if (::dladdr(kNoCache.data(), &info) != 0) ::stat(info.dli_fname, &status);
  return fmt::format("{} {} {}", version(), status.st_size, status.st_mtime);
}

/// The program may flush denormals or round its own way, and the translator folds constants.
class DefaultFloatingPoint {
 public:
  DefaultFloatingPoint() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatingPoint(const DefaultFloatingPoint&) = delete;
  DefaultFloatingPoint& operator=(const DefaultFloatingPoint&) = delete;
  ~DefaultFloatingPoint() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

Result<CacheEntry> translate_payload(const container::Payload& payload, const Policy& policy,
                                     std::vector<Error>& warnings) {
  const DefaultFloatingPoint environment;
  FFMAFIX_TRY(const Bytes cubin, unpack(payload));
  FFMAFIX_TRY(Translation translation, translate(cubin, policy, usable_cores()));
  warnings = translation.report.shortfalls.messages();
  CacheEntry entry{summarise(translation.report)};
  if (entry.summary.outcome == Outcome::rewritten) {
    entry.cubin = Shared::own(std::move(translation.cubin));
  }
  return entry;
}

Result<Policy> policy_from_environment() {
  const Settings settings = with_environment({});
  if (value_of(settings, "card") != "auto") return resolve_policy(settings);
  return fail("FFMAFIX_CARD is auto, but the cards cannot be measured inside a program",
              "start it with `ffmafix run`, or set the value that `ffmafix probe` prints");
}

Result<std::vector<Target>> targets_of(const std::vector<Device>& devices, const Policy& policy) {
  std::vector<Target> targets;
  for (const Device& device : devices) {
    FFMAFIX_TRY(const bool needy, needs_rewriting(policy, device.sm));
    targets.push_back({device, needy});
  }
  return targets;
}

std::string origin_of(const LoadRequest& request) {
  return request.path != nullptr ? request.path : preload::origin_of(request.image);
}

std::string_view outcome_of(const Substitute& substitute) {
  const auto any_is = [&](Outcome outcome) {
    return std::ranges::any_of(substitute.cubins, [&](const LoadedCubin& cubin) {
      return cubin.summary.outcome == outcome;
    });
  };
  if (any_is(Outcome::rewritten)) return "rewritten";
  return any_is(Outcome::unchanged) ? "unchanged" : "passed";
}

}  // namespace

Interceptor& Interceptor::instance() {
  // Unlike a static's guard, pthread_once survives a fork in the middle.
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  static Interceptor* interceptor = nullptr;
  ::pthread_once(&once, [] {
    interceptor = new Interceptor;
    ::pthread_atfork([] { interceptor->lock_for_fork(); }, [] { interceptor->unlock_in_parent(); },
                     [] { interceptor->unlock_in_child(); });
  });
  return *interceptor;
}

void Interceptor::lock_for_fork() {
  translating_.lock();
  mutex_.lock();
}

void Interceptor::unlock_in_parent() {
  mutex_.unlock();
  translating_.unlock();
}

void Interceptor::unlock_in_child() {
  mutex_.unlock();
  // A shared mutex knows its owner by thread id, and the child's is another.
  std::construct_at(&translating_);
}

Interceptor::Interceptor()
    : policy_(policy_from_environment()),
      settings_(resolve_load_settings(with_environment({}, kLoadOptions))) {
  if (!policy_ || !settings_ || settings_->cache_bytes == 0) return;
  Result<Cache> cache = user_cache_folder().and_then([&](const std::filesystem::path& folder) {
    return Cache::open(folder, settings_->cache_bytes);
  });
  if (!cache) {
    say(kNoCache, cache.error());
    return;
  }
  cache_ = std::move(*cache);
  cache_context_ = fmt::format("{} {}", build_identity(), fingerprint(*policy_));
}

tl::expected<Shared, Code> Interceptor::prepare(const LoadRequest& request) {
  if (!policy_ || !settings_) {
    say(kLoadFails, policy_ ? settings_.error() : policy_.error());
    return tl::unexpected(Code::not_supported);
  }
  // The load itself would fail in the same way, for lack of a context or of cuInit.
  const auto devices = devices_in(request.scope);
  if (!devices) return tl::unexpected(devices.error());

  LoadResult<Substitute> substitute = substitute_for(request, *devices);
  if (substitute) {
    report({.outcome = outcome_of(*substitute), .cubins = substitute->cubins}, request);
    return std::move(substitute->image);
  }
  Error error = in_file(substitute.error().error, origin_of(request)).value();
  const bool allowed = settings_->allow_unrewritten;
  report({.outcome = allowed ? "unrewritten" : "refused", .error = error}, request);
  if (allowed) {
    say("warning: loading code that may hold FFMA: ", error);
    return Shared{};
  }
  if (substitute.error().code == Code::not_supported) {
    error.remedy += error.remedy.empty() ? "" : "; or ";
    error.remedy += "load it as it is, with --allow-unrewritten or FFMAFIX_ALLOW_UNREWRITTEN=1";
  }
  // Programs look for optional modules by trying to load them.
  if (substitute.error().code != Code::file_not_found) say(kLoadFails, error);
  return tl::unexpected(substitute.error().code);
}

LoadResult<Substitute> Interceptor::substitute_for(const LoadRequest& request,
                                                   const std::vector<Device>& devices) {
  const Result<std::vector<Target>> targets = targets_of(devices, *policy_);
  if (!targets) return tl::unexpected(LoadError(targets.error()));
  if (std::ranges::none_of(*targets, &Target::needs_rewriting)) return Substitute{};

  const auto make = [&](const Source& source) {
    return make_substitute(source, *targets, request.options,
                           [this](const auto& cubin) { return translate_cached(cubin); });
  };
  if (request.path != nullptr) {
    const Result<MappedFile> file = MappedFile::open(request.path);
    if (file) return make({file->bytes()});
    return tl::unexpected(LoadError({.cause = file.error().cause}, Code::file_not_found));
  }
  const Result<Source> source = source_at(request.image);
  if (!source) return tl::unexpected(LoadError(source.error()));
  return make(*source);
}

Result<Translated> Interceptor::translate_cached(const container::Payload& cubin) {
  // The stored bytes are the key, so that a hit unpacks nothing.
  const std::string part =
      cubin.part_offset ? fmt::format(" part={}+{}", *cubin.part_offset, cubin.size) : "";
  const std::string key = cache_ ? Cache::key_of(cubin.stored, cache_context_ + part) : "";
  if (auto entry = cache_ ? cache_->find(key) : std::nullopt) {
    return Translated{std::move(*entry), true};
  }
  const std::shared_lock no_fork(translating_);
  std::vector<Error> warnings;
  FFMAFIX_TRY(CacheEntry entry, translate_payload(cubin, *policy_, warnings));
  for (const Error& warning : warnings) say("warning: ", warning);
  // The cache holds no warnings, and the next run has to give them too.
  if (!warnings.empty()) return Translated{std::move(entry), false};
  if (const Status stored =
          cache_ ? cache_->store(key, entry.summary, entry.cubin.bytes) : Status();
      !stored) {
    say(kNoCache, {.cause = stored.error().cause});
  }
  return Translated{std::move(entry), false};
}

void Interceptor::report(LoadRecord record, const LoadRequest& request) {
  if (settings_->report.empty()) return;
  record.call = request.call;
  record.origin = origin_of(request);
  const Status added = add_to_report(settings_->report, record);
  if (!added) say("warning: ", added.error());
}

void Interceptor::say(std::string_view prefix, const Error& error) {
  const std::string line = fmt::format("ffmafix: {}{}\n", prefix, describe(error));
  {
    const std::lock_guard lock(mutex_);
    if (!said_.insert(line).second) return;
  }
  // One write, past the program's own buffers and locks.
  [[maybe_unused]] const ssize_t written = ::write(STDERR_FILENO, line.data(), line.size());
}

void Interceptor::keep(Handle owner, Shared image) {
  const std::lock_guard lock(mutex_);
  kept_[owner] = std::move(image);
}

Shared Interceptor::release(Handle owner) {
  const std::lock_guard lock(mutex_);
  auto kept = kept_.extract(owner);
  return kept ? std::move(kept.mapped()) : Shared{};
}

}  // namespace ffmafix::preload
