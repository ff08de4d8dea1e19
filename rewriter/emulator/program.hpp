#pragma once

#include <map>
#include <memory>

#include "rewriter/emulator/kernel.hpp"
#include "rewriter/emulator/memory.hpp"
#include "rewriter/isa/decode.hpp"
#include "rewriter/isa/instruction.hpp"

namespace ffmafix::emulator {

class Execution;
using Handler = void (*)(Execution&);

/// An instruction, ready to run.
struct Step {
  std::uint64_t address = 0;
  isa::Word word = 0;
  isa::Instruction instruction;
  isa::Effects effects;
  Handler handler = nullptr;
};

/// A cubin as the driver would load it for one kernel.
class Program {
 public:
  /// Puts the cubin's variables into `memory`, which must be empty, and resolves relocations.
  static Result<Program> load(ByteView cubin, std::string_view kernel, Memory& memory);

  Program(Program&&) = default;

  isa::Arch arch() const { return arch_; }
  const Kernel& kernel() const { return kernel_; }
  std::uint64_t entry() const { return address_in(kFirstSectionRegion + kernel_.section); }
  /// The address of a constant bank's region; 0 if the kernel has no such bank.
  std::uint64_t bank(unsigned number) const { return number < banks_.size() ? banks_[number] : 0; }

  /// Decodes on first use, so that only code which runs can be refused.
  Result<const Step*> step_at(std::uint64_t address);

  /// The function whose section holds `address`, or the name of a function of the driver.
  std::string_view function_at(std::uint64_t address) const;

 private:
  struct Patch {
    cubin::Relocation relocation;
    std::uint64_t symbol_address = 0;
  };

  Program() = default;
  Status map_sections(std::string_view kernel, Memory& memory);
  Status relocate(const cubin::Section& table, Memory& memory);
  Result<Step> decode_step(std::uint64_t address, isa::Word word) const;

  cubin::Cubin cubin_;
  std::vector<cubin::Symbol> symbols_;
  isa::Arch arch_ = isa::Arch::sm_70;
  Kernel kernel_;
  std::array<std::uint64_t, 18> banks_{};
  std::map<std::uint64_t, Patch> patches_;                 ///< by the instruction's address
  std::vector<std::vector<std::unique_ptr<Step>>> steps_;  ///< by section and instruction
};

}  // namespace ffmafix::emulator
