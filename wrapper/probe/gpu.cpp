#include "wrapper/probe/gpu.hpp"

namespace ffmafix::probe {
namespace {

constexpr const char* kDriverRemedy =
    "run this where the card and its driver are, or name the card with --card";

Result<Device> describe_device(const Driver& driver, int ordinal) {
  Device device;
  FFMAFIX_CHECK(driver.call("cuDeviceGet", &device.handle, ordinal));
  FFMAFIX_TRY(device.name, driver.name_of(device.handle));
  FFMAFIX_TRY(device.sm, driver.architecture_of(device.handle));
  FFMAFIX_CHECK(driver.call("cuDeviceGetAttribute", &device.multiprocessors,
                            cuda::Attribute::multiprocessors, device.handle));
  return device;
}

}  // namespace

Result<Driver> start_driver() {
  Result<Driver> driver = Driver::load();
  if (!driver) {
    return fail("there is no NVIDIA driver to measure with: " + driver.error().cause,
                kDriverRemedy);
  }
  if (const Status started = driver->call("cuInit", 0U); !started) {
    return fail("the NVIDIA driver offers no card: " + started.error().cause, kDriverRemedy);
  }
  return driver;
}

Result<std::vector<Device>> list_devices(const Driver& driver) {
  int count = 0;
  FFMAFIX_CHECK(driver.call("cuDeviceGetCount", &count));
  if (count <= 0) return fail("the NVIDIA driver offers no card", kDriverRemedy);
  std::vector<Device> devices(count);
  for (int ordinal = 0; ordinal < count; ++ordinal) {
    FFMAFIX_TRY(devices[ordinal], describe_device(driver, ordinal));
  }
  return devices;
}

Result<Session> Session::open(const Driver& driver, const Device& device, const std::string& ptx,
                              std::size_t buffer_bytes) {
  void* context = nullptr;
  FFMAFIX_CHECK(driver.call("cuCtxCreate_v2", &context, 0U, device.handle));
  Session session(driver);
  session.context_ = {context, [driver](void* ended) { driver.call("cuCtxDestroy_v2", ended); }};
  FFMAFIX_CHECK(driver.call("cuModuleLoadData", &session.module_, ptx.c_str()));
  FFMAFIX_CHECK(driver.call("cuMemAlloc_v2", &session.buffer_, buffer_bytes));
  return session;
}

Result<Bytes> Session::compile(const std::string& ptx) const {
  constexpr int kPtxInput = 1;
  void* link = nullptr;
  FFMAFIX_CHECK(driver_.call("cuLinkCreate_v2", 0U, nullptr, nullptr, &link));
  const std::shared_ptr<void> owner(link,
                                    [&](void* ended) { driver_.call("cuLinkDestroy", ended); });
  FFMAFIX_CHECK(driver_.call("cuLinkAddData_v2", link, kPtxInput, ptx.c_str(), ptx.size() + 1,
                             "probe", 0U, nullptr, nullptr));
  const std::uint8_t* cubin = nullptr;
  std::size_t size = 0;
  FFMAFIX_CHECK(driver_.call("cuLinkComplete", link, &cubin, &size));
  return Bytes(cubin, cubin + size);
}

Result<Session> Session::with_module(ByteView cubin) const {
  Session other = *this;
  FFMAFIX_CHECK(driver_.call("cuModuleLoadData", &other.module_, cubin.data()));
  return other;
}

Status Session::upload(std::span<const float> values) const {
  return driver_.call("cuMemcpyHtoD_v2", buffer_, values.data(), values.size_bytes());
}

Status Session::download(std::span<float> values) const {
  return driver_.call("cuMemcpyDtoH_v2", values.data(), buffer_, values.size_bytes());
}

Status Session::run(const char* kernel, unsigned blocks, unsigned threads,
                    std::vector<std::uint32_t> words) const {
  void* function = nullptr;
  FFMAFIX_CHECK(driver_.call("cuModuleGetFunction", &function, module_, kernel));
  std::uint64_t buffer = buffer_;
  std::vector<void*> parameters = {&buffer};
  for (std::uint32_t& word : words) parameters.push_back(&word);
  void* const default_stream = nullptr;
  void** const no_extras = nullptr;
  FFMAFIX_CHECK(driver_.call("cuLaunchKernel", function, blocks, 1U, 1U, threads, 1U, 1U, 0U,
                             default_stream, parameters.data(), no_extras));
  return driver_.call("cuCtxSynchronize");
}

}  // namespace ffmafix::probe
