#pragma once

#include <functional>
#include <mutex>
#include <string>
#include <unordered_map>

namespace ffmafix::check {

/// Remembers what has been computed for each shape of code, for a whole cubin and all its threads.
class Memo {
 public:
  /// `decide` runs in the default floating-point environment, unless `key` has come before.
  bool holds(std::string key, const std::function<bool()>& decide);

 private:
  std::mutex mutex_;
  std::unordered_map<std::string, bool> answers_;
};

}  // namespace ffmafix::check
