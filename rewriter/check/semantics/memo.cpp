#include "rewriter/check/semantics/memo.hpp"

#include "rewriter/support/float_environment.hpp"

namespace ffmafix::check {

bool Memo::holds(std::string key, const std::function<bool()>& decide) {
  std::unique_lock lock(mutex_);
  if (const auto known = answers_.find(key); known != answers_.end()) return known->second;
  lock.unlock();
  const DefaultFloatEnvironment environment;
  const bool answer = decide();
  lock.lock();
  answers_.emplace(std::move(key), answer);
  return answer;
}

}  // namespace ffmafix::check
