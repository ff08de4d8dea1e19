#include "wrapper/preload/compiler.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "rewriter/container/elf_file.hpp"

namespace ffmafix::preload {
namespace {

constexpr std::uintptr_t kSpecificTarget = 0x10000;

enum class ContextOn { any_device, same_architecture };

bool has_context(Device device, ContextOn where) {
  const auto current = devices_in(Scope::current_context);
  return current && (where == ContextOn::any_device || current->front().sm == device.sm);
}

/// The driver's compiler needs a context, and a library may be loaded without one.
class BorrowedContext {
 public:
  BorrowedContext(Device device, ContextOn where) : device_(device.ordinal) {
    if (has_context(device, where)) return;
    Handle context = nullptr;
    code_ = call_driver("cuDevicePrimaryCtxRetain", &context, device_);
    retained_ = code_ == Code::success;
    if (retained_) code_ = call_driver("cuCtxPushCurrent_v2", context);
  }
  BorrowedContext(const BorrowedContext&) = delete;
  BorrowedContext& operator=(const BorrowedContext&) = delete;
  ~BorrowedContext() {
    Handle context = nullptr;
    if (retained_ && code_ == Code::success) call_driver("cuCtxPopCurrent_v2", &context);
    if (retained_) call_driver("cuDevicePrimaryCtxRelease_v2", device_);
  }

  Code code() const { return code_; }

 private:
  int device_;
  Code code_ = Code::success;
  bool retained_ = false;
};

bool has_functions(ByteView cubin) {
  const Result<container::ElfFile> elf = container::read_elf(cubin);
  return elf && std::ranges::any_of(elf->sections, [](const container::ElfSection& section) {
           return section.name.starts_with(".text.");
         });
}

Code add_and_complete(Handle state, const LinkJob& job, Bytes& cubin) {
  for (const ByteView input : job.inputs) {
    const Code code = call_driver("cuLinkAddData_v2", state, job.type, input.data(), input.size(),
                                  "ffmafix", 0U, nullptr, nullptr);
    if (code != Code::success) return code;
  }
  const std::uint8_t* start = nullptr;
  std::size_t size = 0;
  const Code code = call_driver("cuLinkComplete", state, &start, &size);
  if (code == Code::success) cubin.assign(start, start + size);
  return code;
}

}  // namespace

Code Compiler::link(const LinkJob& job, Device device, Bytes& cubin) {
  // The linker takes no fallback strategy, which has had its say in the choice of the input.
  JitOptionList options(as_given_.view(), {JitOption::fallback_strategy, JitOption::target,
                                           JitOption::target_from_context});
  // Nor does it take a target beside a block size. Then the context decides, unless the program
  // has named both and is owed the driver's error.
  const bool by_context =
      job.target == LinkTarget::context || (as_given_.view().find(JitOption::threads_per_block) &&
                                            !as_given_.view().find(JitOption::target));
  if (!by_context) {
    options.add(JitOption::target,
                reinterpret_cast<void*>(
                    device.sm + (job.target == LinkTarget::specific ? kSpecificTarget : 0)));
  }
  const BorrowedContext context(device,
                                by_context ? ContextOn::same_architecture : ContextOn::any_device);
  if (context.code() != Code::success) return context.code();
  Handle state = nullptr;
  const auto [count, names, values] = options.view();
  Code code = call_driver("cuLinkCreate_v2", count, names, values, &state);
  if (code == Code::success) {
    code = add_and_complete(state, job, cubin);
    call_driver("cuLinkDestroy", state);
  }
  options.answer(program_options_);
  return code;
}

Code Compiler::try_loading(ByteView input, Device device) {
  const BorrowedContext context(device, ContextOn::same_architecture);
  if (context.code() != Code::success) return context.code();
  JitOptionList options = as_given_;
  const auto [count, names, values] = options.view();
  Handle module = nullptr;
  const Code code = call_driver("cuModuleLoadDataEx", &module, input.data(), count, names, values);
  if (code == Code::success) {
    call_driver("cuModuleUnload", module);
  } else {
    options.answer(program_options_);
  }
  return code;
}

LoadResult<Bytes> Compiler::compile(const LinkJob& job, Device device) {
  Bytes cubin;
  Code linked = link(job, device, cubin);
  // The linker skips the entries that it cannot read, and returns an empty cubin.
  if (linked == Code::success && job.opaque && !has_functions(cubin)) {
    linked = Code::no_binary_for_gpu;
  }
  if (linked == Code::success) return cubin;
  const Code loaded = job.inputs.size() == 1 ? try_loading(job.inputs[0], device) : Code::success;
  const bool refusal = loaded == Code::success;
  const Code code = refusal ? linked : loaded;
  const Error error{.cause = fmt::format("the driver{} cannot compile it for sm_{} (CUDA error {})",
                                         refusal ? "'s linker" : "", device.sm, int(code))};
  return tl::unexpected(LoadError(error, code, refusal));
}

}  // namespace ffmafix::preload
