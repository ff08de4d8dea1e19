#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "rewriter/support/bytes.hpp"

/// The first GPU, through the driver library that is loaded on first use. A process that has used
/// it cannot hand it to a child, so test programs touch it only inside `run_isolated`.
namespace ffmafix::test::gpu {

/// A failed driver call. After a kernel's fault every later call in the process fails too.
struct Fault : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Such as "sm_90".
std::string device_target();
std::string device_name();

enum class Address : std::uint64_t {};

class Buffer {
 public:
  /// Zero-filled.
  explicit Buffer(std::size_t bytes);
  template <class T>
  explicit Buffer(const std::vector<T>& values) : Buffer(values.size() * sizeof(T)) {
    upload(values.data());
  }

  Address address(std::size_t offset = 0) const;
  void fill(std::uint8_t byte);

  /// The `index`th T in the buffer, once all launches have ended.
  template <class T>
  T read(std::size_t index = 0) const {
    T value;
    download(&value, index * sizeof(T), sizeof(T));
    return value;
  }
  template <class T>
  std::vector<T> read_all() const {
    std::vector<T> values(bytes_ / sizeof(T));
    download(values.data(), 0, values.size() * sizeof(T));
    return values;
  }

 private:
  void upload(const void* from);
  void download(void* to, std::size_t offset, std::size_t bytes) const;

  std::size_t bytes_;
  std::unique_ptr<void, void (*)(void*)> memory_;
};

struct Shape {
  unsigned blocks = 1, threads = 1;
};

class Module {
 public:
  explicit Module(ByteView cubin);

  /// Each argument has the size and layout of the kernel's parameter.
  template <class... Arguments>
  void launch(const std::string& kernel, Shape shape, Arguments... arguments) const {
    void* pointers[] = {&arguments...};
    launch_packed(kernel, shape, pointers);
  }
  void launch_packed(const std::string& kernel, Shape shape, void** arguments) const;
  /// The most threads in a block that the driver would launch the kernel with.
  int largest_block(const std::string& kernel) const;

 private:
  void* function(const std::string& kernel) const;

  std::unique_ptr<void, void (*)(void*)> module_;
};

/// The time that the GPU takes for what `launches` enqueues.
float milliseconds_of(const std::function<void()>& launches);

}  // namespace ffmafix::test::gpu
