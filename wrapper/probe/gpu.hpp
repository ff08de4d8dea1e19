#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "rewriter/support/bytes.hpp"
#include "wrapper/cuda/driver.hpp"

namespace ffmafix::probe {

using cuda::Driver;

/// Loads and initialises it. Fails if there is no driver or no card.
Result<Driver> start_driver();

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

  /// The cubin that the driver makes of `ptx` for this device.
  Result<Bytes> compile(const std::string& ptx) const;
  /// The same context and buffer, with another module.
  Result<Session> with_module(ByteView cubin) const;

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
