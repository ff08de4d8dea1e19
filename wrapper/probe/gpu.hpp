#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "rewriter/support/error.hpp"

namespace ffmafix::probe {

/// NVIDIA's driver, loaded at run time so that ffmafix builds and runs without one.
class Driver {
 public:
  /// Fails if there is no driver or no card.
  static Result<Driver> load();

  /// Calls a function of the driver, which returns a CUresult.
  template <class... Arguments>
  Status call(const char* name, Arguments... arguments) const {
    FFMAFIX_TRY(void* const address, find(name));
    return check(name, reinterpret_cast<int (*)(Arguments...)>(address)(arguments...));
  }

 private:
  explicit Driver(void* library) : library_(library) {}

  Result<void*> find(const char* name) const;
  Status check(const char* name, int code) const;

  void* library_;  ///< never closed: the driver leaves threads behind
};

struct Device {
  int handle = 0;
  std::string name;
  unsigned sm = 0;
  unsigned multiprocessors = 0;
};

/// In the order of CUDA's device numbers.
Result<std::vector<Device>> list_devices(const Driver& driver);

/// A context on one device, with one module and one buffer. They end with it.
class Session {
 public:
  static Result<Session> open(const Driver& driver, const Device& device, const std::string& ptx,
                              std::size_t buffer_bytes);

  Status upload(std::span<const float> values) const;
  Status download(std::span<float> values) const;
  /// Runs a kernel to its end. Its parameters are the buffer and then `words`.
  Status run(const char* kernel, unsigned blocks, unsigned threads,
             std::vector<std::uint32_t> words = {}) const;

 private:
  explicit Session(const Driver& driver) : driver_(driver) {}

  Driver driver_;
  std::shared_ptr<void> context_;
  void* module_ = nullptr;
  std::uint64_t buffer_ = 0;
};

}  // namespace ffmafix::probe
