#include "rewriter/check/machine.hpp"

namespace ffmafix::check {

Machine::Machine()
    : registers_([] {
        static constexpr auto kUnknown = [] {
          std::array<Value, kSlotCount> values{};
          for (Slot slot = 0; slot < kSlotCount; ++slot) values[slot] = slot;
          return values;
        }();
        return kUnknown;
      }()) {}

void Machine::merge(Input condition, const Machine& other, Terms& terms) {
  for (Slot slot = 0; slot < kSlotCount; ++slot) {
    if (registers_[slot] != other[slot])
      registers_[slot] = terms.select(condition, other[slot], registers_[slot]);
  }
}

}  // namespace ffmafix::check
