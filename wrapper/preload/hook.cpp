#include "wrapper/preload/hook.hpp"

#include <dlfcn.h>

#include "wrapper/preload/exit_status.hpp"
#include "wrapper/preload/messages.hpp"

namespace ffmafix::preload {

bool is_ours(const void* function) {
  Dl_info theirs{}, ours{};
  return ::dladdr(function, &theirs) != 0 &&
         ::dladdr(reinterpret_cast<void*>(&is_ours), &ours) != 0 &&
         theirs.dli_fbase == ours.dli_fbase;
}

Code abandon_load(Code code) noexcept {
  note_refusal();
  say_plainly(kLoadFails, code == Code::out_of_memory
                              ? "there is not enough host memory to rewrite the code\n"
                                "  to fix: free some memory, or raise `ulimit -v`"
                              : "the rewrite ended with an internal error");
  return code;
}

}  // namespace ffmafix::preload
