#include "wrapper/preload/export_table.hpp"

#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <mutex>

#include <fmt/core.h>

#include "wrapper/preload/hook.hpp"
#include "wrapper/preload/interceptor.hpp"
#include "wrapper/preload/messages.hpp"

namespace ffmafix::preload {
namespace {

constexpr std::array<std::uint8_t, 16> kRuntimeTableId = {
    0x6b, 0xd5, 0xfb, 0x6c, 0x5b, 0xf4, 0xe7, 0x4a, 0x89, 0x87, 0xd9, 0x39, 0x12, 0xfd, 0x9d, 0xf9};

struct SlotRow {
  std::size_t index;
  void* (*in_front_of)(void* next);
};

/// Slot 0 holds the table's size in bytes. No other slot that we know takes code.
constexpr SlotRow kLoadingSlots[] = {
    {1, Hook<runtime_load>::in_front_of},
    {6, Hook<runtime_load_with_symbols>::in_front_of},
    {8, Hook<runtime_load_with_options>::in_front_of},
};
constexpr std::size_t kKnownSlots = 13;
/// Drivers only ever append slots, but more than this is no such table.
constexpr std::size_t kPlausibleSlots = 128;

std::uintptr_t page_size() { return ::sysconf(_SC_PAGESIZE); }

/// Whether the loader made this page read-only after relocating it.
bool is_relro(std::uintptr_t page) {
  const auto covers = [](dl_phdr_info* object, std::size_t /*size*/, void* wanted) -> int {
    const auto address = reinterpret_cast<std::uintptr_t>(wanted);
    return std::ranges::any_of(std::span(object->dlpi_phdr, object->dlpi_phnum),
                               [&](const ElfW(Phdr) & segment) {
                                 const std::uintptr_t start = object->dlpi_addr + segment.p_vaddr;
                                 const std::uintptr_t page_end = address + page_size();
                                 return segment.p_type == PT_GNU_RELRO && start < page_end &&
                                        page_end <= start + segment.p_memsz;
                               });
  };
  return ::dl_iterate_phdr(covers, reinterpret_cast<void*>(page)) != 0;
}

Status overwrite(void*& slot, void* function) {
  const std::uintptr_t address = reinterpret_cast<std::uintptr_t>(&slot) & ~(page_size() - 1);
  void* page = reinterpret_cast<void*>(address);
  if (::mprotect(page, page_size(), PROT_READ | PROT_WRITE) != 0) {
    return fail("it cannot be changed: " + std::generic_category().message(errno));
  }
  __atomic_store_n(&slot, function, __ATOMIC_RELEASE);
  if (is_relro(address)) ::mprotect(page, page_size(), PROT_READ);
  return {};
}

bool is_function(const void* pointer) {
  Dl_info info{};
  return ::dladdr(pointer, &info) != 0;
}

/// In place: the runtime does not accept a table at another address than the driver's.
Status hook_slots(void** slots) {
  const auto bytes = reinterpret_cast<std::uintptr_t>(slots[0]);
  const std::size_t count = bytes / sizeof(void*);
  if (bytes % sizeof(void*) != 0 || count <= kLoadingSlots[0].index || count > kPlausibleSlots) {
    return fail(fmt::format("it gives its size as {} bytes", bytes));
  }
  for (const SlotRow& row : kLoadingSlots) {
    if (row.index >= count || slots[row.index] == nullptr || is_ours(slots[row.index])) continue;
    void* hook = is_function(slots[row.index]) ? row.in_front_of(slots[row.index]) : nullptr;
    if (hook == nullptr) return fail(fmt::format("slot {} cannot be hooked", row.index));
    FFMAFIX_CHECK(overwrite(slots[row.index], hook));
  }
  if (count > kKnownSlots) {
    say("warning: ", {.cause = "this driver offers the CUDA runtime private functions that ffmafix "
                               "does not know, and code that they load is not rewritten",
                      .remedy = "update ffmafix, or count the program's FFMA with ncu"});
  }
  return {};
}

}  // namespace

Code get_export_table(Next<const void**, const void*> next, const void** table, const void* id) {
  const Code code = next(table, id);
  if (code != Code::success || table == nullptr || *table == nullptr || id == nullptr ||
      std::memcmp(id, kRuntimeTableId.data(), kRuntimeTableId.size()) != 0) {
    return code;
  }
  static std::mutex patching;
  std::unique_lock lock(patching);
  const Status hooked = hook_slots(static_cast<void**>(const_cast<void*>(*table)));
  lock.unlock();
  if (hooked) return code;
  const Error error{
      .cause =
          "the driver's table for the CUDA runtime is not as ffmafix knows it, so the loads "
          "of CUDA 11 would go unseen: " +
          hooked.error().cause,
      .remedy = "update ffmafix, or start the copies that `ffmafix rewrite` makes without `run`"};
  const Code verdict = Interceptor::instance().refuse(error, {.call = "cuGetExportTable"});
  if (verdict != Code::success) *table = nullptr;
  return verdict;
}

}  // namespace ffmafix::preload
