#pragma once

/// Has cuBLAS and cuBLASLt choose kernels without tensor instructions, which beat lowered ones.
namespace ffmafix::steer {

/// From `run`: the architectures of the cards to steer for, as in "75,80".
inline constexpr const char* kArchitecturesVariable = "FFMAFIX_STEERED";

/// cublasStatus_t
enum class Status : int { success = 0, not_initialised = 1, invalid_value = 7, not_supported = 15 };

/// Whether the calling thread's card is one of those. A thread without a context counts as such.
bool is_wanted();

/// The cuBLAS or cuBLASLt that a call would have reached without us. A process may hold several.
class Library {
 public:
  /// `caller` is where the call to `function` returns to.
  Library(const char* function, const void* caller);

  /// The arguments' types are the function's signature.
  template <class... Arguments>
  Status call(const char* name, Arguments... arguments) const {
    const auto function = reinterpret_cast<Status (*)(Arguments...)>(find(name));
    return function == nullptr ? Status::not_initialised : function(arguments...);
  }

 private:
  void* find(const char* name) const;

  void* handle_ = nullptr;
};

}  // namespace ffmafix::steer
