#pragma once

#include <map>
#include <mutex>
#include <shared_mutex>

#include "wrapper/preload/load_report.hpp"
#include "wrapper/preload/options.hpp"
#include "wrapper/preload/tally.hpp"

namespace ffmafix::preload {

/// A call that brings code to the driver: from memory, or from the file at `path`.
struct LoadRequest {
  std::string_view call;
  Scope scope = Scope::current_context;
  const void* image = nullptr;
  const char* path = nullptr;
  JitOptions options;
};

/// The state that a process's hooks share. It is made by the first load, and never destroyed,
/// since programs load and unload code while they exit. Threads may use it at once.
class Interceptor {
 public:
  static Interceptor& instance();

  /// What to load in place of the program's code. A failure has been explained to the user.
  tl::expected<Substitute, Code> prepare(const LoadRequest& request);

  /// Records and explains a load that cannot be rewritten, and returns the program's error. That
  /// is `success` if the user allows such code.
  Code refuse(const LoadError& failure, const LoadRequest& request);

  /// The driver may read an image for as long as its module, library or link exists.
  void keep(Handle owner, Shared image);
  /// Gives up the image that was kept for `owner`, if any.
  Shared release(Handle owner);

 private:
  Interceptor();

  void lock_for_fork();
  void unlock_in_parent();
  void unlock_in_child();

  LoadResult<Substitute> substitute_for(const LoadRequest& request,
                                        const std::vector<Device>& devices);
  LoadResult<Substitute> substitute_from(const Source& source, const std::vector<Target>& targets,
                                         const LoadRequest& request);
  Result<Translated> translate_cached(const container::Payload& cubin);
  void report(LoadRecord record, const LoadRequest& request);

  Result<Policy> policy_;
  Result<LoadSettings> settings_;
  std::optional<Cache> cache_;
  std::string cache_context_;
  RunTally* tally_ = join_tally();

  /// The translator builds its tables on first use, and a child forked meanwhile would wait for
  /// them for ever.
  std::shared_mutex translating_;
  std::mutex mutex_;  ///< for what follows; never held across a call to the driver
  std::map<Handle, Shared> kept_;
};

}  // namespace ffmafix::preload
