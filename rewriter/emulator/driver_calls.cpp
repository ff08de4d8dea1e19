#include "rewriter/emulator/driver_calls.hpp"

#include <cstdio>

#include <fmt/core.h>

namespace ffmafix::emulator {
namespace {

// The calling convention: arguments from R4 on, the result in R4, the return address in R20.
constexpr unsigned kFirstArgument = 4, kReturnAddress = 20;
constexpr std::size_t kMaxPrintedBytes = 1 << 20;
constexpr std::uint64_t kMaxAllocation = 8 << 20;

/// One thread's call.
class Call {
 public:
  Call(Execution& x, unsigned lane) : x_(x), lane_(lane) {}

  std::uint64_t pair_at(unsigned reg) const {
    return address_in(x_.warp.registers[reg + 1][lane_], x_.warp.registers[reg][lane_]);
  }

  void run(std::string_view function) {
    const std::uint64_t first = pair_at(kFirstArgument), second = pair_at(kFirstArgument + 2);
    Memory& memory = x_.device.memory;
    if (function == "vprintf") {
      print(string_at(first), second);
      give_back(0);
    } else if (function == "malloc") {
      const bool fits = first <= kMaxAllocation && memory.size() < 2 * kMaxMemoryBytes;
      give_back(fits ? memory.add(Bytes(first)) : 0);
    } else if (function == "free") {
      if (region_of(first) >= x_.device.first_heap_region) memory.take(first);
    } else if (function == "__assertfail") {
      x_.fault(fail(
          fmt::format("{}:{}: the assertion `{}` has failed", printable(string_at(second)),
                      std::uint32_t(pair_at(kFirstArgument + 4)), printable(string_at(first)))));
    } else {
      x_.fault(fail("the emulator lacks the function " + printable(function),
                    "if this is -rdc code, link it first with nvcc -dlink"));
    }
  }

 private:
  void give_back(std::uint64_t value) {
    x_.warp.registers[kFirstArgument][lane_] = std::uint32_t(value);
    x_.warp.registers[kFirstArgument + 1][lane_] = value >> 32;
  }

  std::string_view string_at(std::uint64_t address) {
    return load_string(x_.region(address, lane_), offset_of(address)).value_or("(null)");
  }

  template <class T>
  T take_argument(std::uint64_t& address) {
    address = align_up(address, sizeof(T)) + sizeof(T);
    return load<T>(x_.access(address - sizeof(T), sizeof(T), lane_), 0).value_or(0);
  }

  /// `flags` holds only what lies between the `%` and the length, so the host's printf is safe.
  std::string convert(const std::string& flags, bool is_long, char kind, std::uint64_t& arguments) {
    std::array<char, 1024> text{};
    const auto format = [&](const char* length, auto value) {
      std::snprintf(text.data(), text.size(), ('%' + flags + length + kind).c_str(), value);
    };
    const auto is_one_of = [&](std::string_view kinds) { return kinds.find(kind) != kinds.npos; };
    if (is_one_of("diuoxX") && is_long) {
      format("ll", take_argument<long long>(arguments));
    } else if (is_one_of("diuoxXc")) {
      format("", take_argument<int>(arguments));
    } else if (is_one_of("eEfFgGaA")) {
      format("", take_argument<double>(arguments));
    } else if (kind == 's') {
      format("", std::string(string_at(take_argument<std::uint64_t>(arguments))).c_str());
    } else {
      return kind == 'p' ? fmt::format("{:#x}", take_argument<std::uint64_t>(arguments))
                         : std::string(1, kind);
    }
    return text.data();
  }

  void print(std::string_view format, std::uint64_t arguments) {
    constexpr std::size_t kLongestFlags = 6;  // keeps widths small
    std::string& printed = x_.device.run.printed;
    while (printed.size() < kMaxPrintedBytes) {
      const std::size_t start = format.find('%');
      printed += format.substr(0, start);
      if (start == format.npos) return;
      const std::size_t length = format.find_first_not_of("-+ #.0123456789", start + 1);
      const std::size_t kind = format.find_first_not_of("hlz", length);
      if (kind == format.npos) return;
      const std::string flags(
          format.substr(start + 1, std::min(length - start - 1, kLongestFlags)));
      printed += convert(flags, kind > length && format[length] != 'h', format[kind], arguments);
      format.remove_prefix(kind + 1);
    }
  }

  Execution& x_;
  unsigned lane_;
};

}  // namespace

PerLane<std::uint64_t> call_driver(Execution& x, std::uint64_t address, Mask lanes) {
  PerLane<std::uint64_t> return_addresses{};
  for_each_lane(lanes, [&](unsigned lane) {
    Call call(x, lane);
    call.run(x.device.program.function_at(address));
    return_addresses[lane] = call.pair_at(kReturnAddress);
  });
  return return_addresses;
}

}  // namespace ffmafix::emulator
