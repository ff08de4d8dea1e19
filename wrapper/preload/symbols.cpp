#include "wrapper/preload/symbols.hpp"

#include <dlfcn.h>
#include <link.h>

#include <cstdint>
#include <cstdlib>

namespace ffmafix::preload {
namespace {

const link_map* object_at(const void* address) {
  Dl_info info;
  void* object = nullptr;
  ::dladdr1(address, &info, &object, RTLD_DL_LINKMAP);
  return static_cast<const link_map*>(object);
}

template <class T>
const T* dynamic_table(const link_map& object, ElfW(Sxword) tag) {
  for (const ElfW(Dyn)* entry = object.l_ld; entry != nullptr && entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag != tag) continue;
    // The loader relocates these addresses only if it can write to them.
    const ElfW(Addr) address = entry->d_un.d_ptr;
    return reinterpret_cast<const T*>(address < object.l_addr ? object.l_addr + address : address);
  }
  return nullptr;
}

struct SymbolRange {
  std::uint32_t first = 0, end = 0;
};

/// The symbols among which `name` must be: its chain in the GNU hash table, or else all.
SymbolRange candidates_for(const link_map& object, const char* name) {
  const auto* table = dynamic_table<std::uint32_t>(object, DT_GNU_HASH);
  if (table == nullptr) {
    const auto* old_table = dynamic_table<std::uint32_t>(object, DT_HASH);
    return {0, old_table == nullptr ? 0 : old_table[1]};
  }
  const std::uint32_t bucket_count = table[0], first_hashed = table[1], filter_words = table[2];
  const std::uint32_t* buckets = table + 4 + filter_words * (sizeof(ElfW(Addr)) / sizeof(*table));
  std::uint32_t hash = 5381;
  for (; *name != '\0'; ++name) hash = hash * 33 + static_cast<unsigned char>(*name);
  const std::uint32_t first = bucket_count == 0 ? 0 : buckets[hash % bucket_count];
  if (first == 0) return {};
  std::uint32_t last = first;
  while ((buckets[bucket_count + last - first_hashed] & 1) == 0) ++last;
  return {first, last + 1};
}

void* definition_in(const link_map& object, const char* name) {
  const auto* symbols = dynamic_table<ElfW(Sym)>(object, DT_SYMTAB);
  const auto* names = dynamic_table<char>(object, DT_STRTAB);
  for (auto [index, end] = candidates_for(object, name); index < end; ++index) {
    const ElfW(Sym)& symbol = symbols[index];
    if (symbol.st_shndx != SHN_UNDEF && is_same_name(names + symbol.st_name, name)) {
      return reinterpret_cast<void*>(object.l_addr + symbol.st_value);
    }
  }
  return nullptr;
}

/// We export both dlsym and dlvsym, so neither can be asked. dlinfo lies in the same library.
void* find_libc_dlsym() {
  const link_map* object = object_at(reinterpret_cast<const void*>(&object_at));
  while (object->l_prev != nullptr) object = object->l_prev;
  while (!definition_in(*object, "dlinfo") || !definition_in(*object, "dlsym")) {
    object = object->l_next;
  }
  return definition_in(*object, "dlsym");
}

Dlsym remembered(void*& known, void* (*find)()) {
  void* function = __atomic_load_n(&known, __ATOMIC_RELAXED);
  if (function == nullptr) __atomic_store_n(&known, function = find(), __ATOMIC_RELAXED);
  return reinterpret_cast<Dlsym>(function);
}

}  // namespace

Dlsym libc_dlsym() {
  static void* known = nullptr;
  return remembered(known, find_libc_dlsym);
}

void* function_behind_us(const char* name) { return libc_dlsym()(RTLD_NEXT, name); }

Dlsym next_dlsym() {
  static void* known = nullptr;
  return remembered(known, [] { return function_behind_us("dlsym"); });
}

void set_variable(const char* name, const char* value) {
  if (value == nullptr) {
    reinterpret_cast<decltype(&::unsetenv)>(function_behind_us("unsetenv"))(name);
  } else {
    reinterpret_cast<decltype(&::setenv)>(function_behind_us("setenv"))(name, value, 1);
  }
}

bool exports(const void* address, const char* name) {
  const link_map* object = object_at(address);
  return object != nullptr && definition_in(*object, name) != nullptr;
}

bool is_same_name(const char* one, const char* other) {
  for (; *one == *other; ++one, ++other) {
    if (*one == '\0') return true;
  }
  return false;
}

}  // namespace ffmafix::preload
