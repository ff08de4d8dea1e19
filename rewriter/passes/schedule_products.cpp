#include "rewriter/passes/schedule_products.hpp"

#include "rewriter/isa/encode.hpp"
#include "rewriter/isa/latency.hpp"
#include "rewriter/passes/reuse.hpp"

namespace ffmafix::passes {
namespace {

using analysis::Point;
using ir::Instruction;
using isa::Reg;
using isa::RegisterSet;
using isa::Unit;
using Cycle = int;

/// How far ahead, in the original's cycles, a product is taken to fill an idle cycle.
constexpr Cycle kIdleHorizon = 24;

RegisterSet register_of(const isa::Source& source) {
  return source.is_reg() ? RegisterSet::of(source.reg()) : RegisterSet{};
}

RegisterSet guard_register(isa::Word word) { return RegisterSet::of(isa::guard_of(word).pred); }

RegisterSet one_bank(unsigned bank) {
  RegisterSet registers;
  for (unsigned reg = bank; reg < number(Reg::zero); reg += 2) registers.insert(Reg(reg));
  return registers;
}

struct Product {
  Reg reg;
  Cycle issue;
};

class Scheduler {
 public:
  Scheduler(const ir::Function& function, std::span<const Instruction> input,
            std::span<const Point> points, const Selection& selected, unsigned count)
      : arch_(function.arch),
        input_(input),
        points_(points),
        count_(count),
        already_counted_(RegisterSet::general_below(
            std::max(function.resources.register_count, ir::kReservedRegisters) -
            ir::kReservedRegisters)),
        products_(input.size()) {
    original_time_.push_back(0);
    for (const Instruction& instruction : input) {
      splits_.push_back(selected(instruction));
      original_time_.push_back(original_time_.back() + Cycle(isa::stall_of(instruction.word)));
    }
    output_.reserve(2 * input.size());
  }

  Result<std::vector<Instruction>> run() {
    for (next_ = 0; next_ < input_.size(); ++next_) {
      has_waited_ = false;
      if (splits_[next_] && !products_[next_]) FFMAFIX_CHECK(issue_own_product());
      while (hoist_one_product()) {
      }
      issue_next();
    }
    set_stalls();
    assign_fp32_reuse(output_, is_sum_);
    return std::move(output_);
  }

 private:
  struct Write {
    std::size_t index;
    Cycle issue;
  };

  Cycle first_free_cycle() const { return times_.empty() ? 0 : times_.back() + 1; }

  Cycle first_fp32_cycle() const {
    return std::max(first_free_cycle(), last_fp32_ + Cycle(isa::fp32_interval(arch_)));
  }

  /// When the next original instruction, or its sum, can issue.
  Cycle ready_time() const {
    const Instruction& next = input_[next_];
    Cycle time = std::max(first_free_cycle(), slot_time_);
    if (isa::uses_fp32_pipe(next.effects.unit) && last_fp32_is_product_) {
      time = std::max(time, first_fp32_cycle());
    }
    if (products_[next_])
      time = std::max(time, products_[next_]->issue + Cycle{isa::kSamePipeLatency});
    if (!isa::is_simple(next.effects.unit) && next.effects.writes.contains(last_sum_.reg)) {
      time = std::max(time, last_sum_.issue + Cycle{isa::kOverwriteLatency});
    }
    return time;
  }

  /// When a product of instruction `ffma` can read `operands`, whose writers have all issued. The
  /// distance that ptxas left to the FFMA is always enough, also for writers in earlier blocks.
  Cycle operand_time(std::size_t ffma, const RegisterSet& operands) const {
    Cycle time = std::min(original_time_[ffma], Cycle{isa::kLongestLatency});
    for (const Write& write : recent_writes_) {
      const isa::Effects& effects = input_[write.index].effects;
      // A fence may be what makes an operand ready, as the wait for a wgmma does.
      const RegisterSet shared =
          analysis::is_fence(input_[write.index]) ? operands : effects.writes & operands;
      if (shared.empty()) continue;
      const bool known =
          isa::is_simple(effects.unit) && (shared - RegisterSet::all_general()).empty();
      const Cycle latency = Cycle(known ? isa::simple_latency(effects.unit, Unit::fp32)
                                        : isa::latency_bound(effects.unit));
      time = std::max(time, write.issue + std::min(latency, original_time_[ffma] -
                                                                original_time_[write.index]));
    }
    return time;
  }

  /// Prefers the bank that the addend is not in, then the destination, then a register that the
  /// function already has.
  Reg choose(const isa::Ffma& ffma, RegisterSet options) const {
    static const std::array<RegisterSet, 2> kBanks = {one_bank(0), one_bank(1)};
    const auto prefer = [&](const RegisterSet& better) {
      if (options.intersects(better)) options &= better;
    };
    // Where the pipe takes an instruction every other cycle, a bank has time for two reads.
    if (isa::fp32_interval(arch_) == 1 && !register_of(ffma.c).empty()) {
      prefer(kBanks[1 - number(ffma.c.reg()) % 2]);
    }
    prefer(RegisterSet::of(ffma.dest));
    prefer(already_counted_);
    return *options.lowest_general();
  }

  /// Whether an instruction that has not issued has a wait that no product has done for it.
  bool has_yet_to_wait(std::size_t index) const {
    return isa::kWaitMask.get(input_[index].word) != 0 && !(index == next_ && has_waited_);
  }

  /// What the instructions from the next one up to some FFMA still have to do.
  struct Window {
    RegisterSet written, used;
    bool waits = false;
  };

  /// Where and when the product of `index` could issue before the next original instruction.
  std::optional<Product> plan_hoist(std::size_t index, const Window& window) const {
    const Instruction& instruction = input_[index];
    const isa::Ffma ffma = isa::decode_fp32(instruction.word);
    const Point& here = points_[next_];
    const analysis::Flight& flight = has_waited_ ? here.flight_at_issue : here.flight;
    const bool waits = window.waits || has_yet_to_wait(index);
    const auto readable = [&](const RegisterSet& operands) {
      return !operands.intersects(window.written) &&
             !(waits && operands.intersects(flight.being_written));
    };
    const RegisterSet guard = guard_register(instruction.word);
    RegisterSet factors = register_of(ffma.a) | register_of(ffma.b);
    if (!ffma.b.is_reg()) factors |= instruction.effects.reads - RegisterSet::all_general() - guard;
    if (!readable(factors)) return std::nullopt;

    const Cycle time = std::max(first_fp32_cycle(), operand_time(index, factors));
    RegisterSet options = here.existing(count_) - points_[index].live_after;
    options.erase(ffma.dest);
    if (guard.empty() || (readable(guard) && operand_time(index, guard) <= time))
      options.insert(ffma.dest);
    options -= register_of(ffma.c) | window.used | held_ | flight.busy;
    if (options.empty()) return std::nullopt;
    return Product{choose(ffma, options), time};
  }

  bool may_insert_here() const {
    if (next_ == 0) return true;
    const Instruction& previous = input_[next_ - 1];
    return !analysis::is_fence(previous) && previous.effects.unit != Unit::tensor &&
           isa::kStall.get(previous.word) != 0;
  }

  Status issue_own_product() {
    const Instruction& instruction = input_[next_];
    const Cycle in_place = std::max(ready_time(), first_fp32_cycle());
    if (const auto early = may_insert_here() ? plan_hoist(next_, {}) : std::nullopt;
        early && early->issue < in_place) {
      issue_product(next_, *early, 0);
      return {};
    }
    const RegisterSet options = product_registers(instruction, points_[next_], count_) - held_;
    if (options.empty()) {
      return fail_at(ir::input_offset(*instruction.origin), "no register is free for this product",
                     "compile with a lower -maxrregcount, and report this kernel to ffmafix");
    }
    issue_product(next_, {choose(isa::decode_fp32(instruction.word), options), in_place},
                  isa::kWaitMask.get(instruction.word));
    has_waited_ = true;
    return {};
  }

  /// Issues the first later product that is due, or that fills a cycle in which nothing else could.
  bool hoist_one_product() {
    if (!splits_[next_] && !may_insert_here()) return false;
    const Cycle ready = ready_time();
    const Cycle now = first_fp32_cycle();
    const Cycle horizon = now < ready ? kIdleHorizon : Cycle{isa::kSamePipeLatency};
    Window window;
    for (std::size_t index = next_;
         index < input_.size() && original_time_[index] - original_time_[next_] < horizon;
         ++index) {
      const Instruction& instruction = input_[index];
      if (analysis::is_fence(instruction)) break;
      if (splits_[index] && !products_[index]) {
        const auto product = plan_hoist(index, window);
        if (product && product->issue <= std::max(now, ready - 1)) {
          issue_product(index, *product, 0);
          return true;
        }
        // A product that is passed over must still find a register when its turn comes.
        const RegisterSet options = product_registers(instruction, points_[index], count_) - held_;
        if (options.empty()) break;
        window.used.insert(choose(isa::decode_fp32(instruction.word), options));
      }
      const isa::Effects& effects = instruction.effects;
      window.written |= effects.writes;
      window.used |=
          effects.writes |
          (products_[index] ? register_of(isa::decode_fp32(instruction.word).c) : effects.reads);
      window.waits = window.waits || has_yet_to_wait(index);
    }
    return false;
  }

  void append(const Instruction& instruction, Cycle time, bool is_sum) {
    output_.push_back(instruction);
    times_.push_back(time);
    is_sum_.push_back(is_sum);
    if (isa::uses_fp32_pipe(instruction.effects.unit)) {
      last_fp32_ = time;
      last_fp32_is_product_ = false;
    }
  }

  void issue_product(std::size_t index, Product product, unsigned wait_mask) {
    const Instruction& original = input_[index];
    isa::Ffma ffma = isa::decode_fp32(original.word);
    ffma.mode.saturate = false;
    isa::Word word = isa::waiting_for(isa::fmul(product.reg, ffma.a, ffma.b, ffma.mode), wait_mask);
    // A scratch register is dead in every lane, and an unguarded write keeps it so for later
    // passes.
    if (product.reg == ffma.dest) word = isa::guarded(word, isa::guard_of(original.word));
    Instruction multiply = ir::make_instruction(arch_, word);
    if (!ffma.b.is_reg()) multiply.relocated_as = original.relocated_as;
    if (!output_.empty()) drop_reuse_before_insertion(output_.back());
    append(multiply, product.issue, false);
    last_fp32_is_product_ = true;
    products_[index] = product;
    held_.insert(product.reg);
  }

  Instruction make_sum(const Instruction& original, Reg product) const {
    const isa::Ffma ffma = isa::decode_fp32(original.word);
    isa::Word word = isa::guarded(isa::fadd(ffma.dest, product, ffma.c, ffma.mode),
                                  isa::guard_of(original.word));
    word = isa::kReuse.set(isa::kControl.set(word, isa::kControl.get(original.word)), 0);
    Instruction sum = ir::make_instruction(arch_, word);
    sum.origin = original.origin;
    if (ffma.b.is_reg()) sum.relocated_as = original.relocated_as;
    return sum;
  }

  void issue_next() {
    const Instruction& original = input_[next_];
    const Cycle time = ready_time();
    if (const auto product = products_[next_]) {
      append(make_sum(original, product->reg), time, true);
      held_.erase(product->reg);
      last_sum_ = {product->reg, time};
    } else {
      append(original, time, false);
    }
    slot_time_ = time + Cycle(isa::stall_of(original.word));
    std::erase_if(recent_writes_, [&](const Write& write) {
      const isa::Effects& effects = input_[write.index].effects;
      const bool quick =
          effects.unit == Unit::fp32 || (isa::is_simple(effects.unit) &&
                                         !effects.writes.intersects(RegisterSet::all_predicates()));
      return write.issue +
                 Cycle(quick ? isa::kCrossPipeLatency : isa::latency_bound(effects.unit)) <=
             time;
    });
    recent_writes_.push_back({next_, time});
  }

  void set_stalls() {
    // The next block may start by loading into the last product's register.
    times_.push_back(std::max(slot_time_, last_sum_.issue + Cycle{isa::kOverwriteLatency}));
    for (std::size_t i = 0; i < output_.size(); ++i) {
      isa::Word& word = output_[i].word;
      const auto stall = unsigned(times_[i + 1] - times_[i]);
      if (stall == isa::stall_of(word)) continue;
      if (isa::is_simple(output_[i].effects.unit) || stall == 1) {
        word = isa::with_stall(word, stall);
      } else {
        word = isa::kStall.set(word, stall);
      }
    }
  }

  static constexpr Cycle kLongAgo = -100;

  const isa::Arch arch_;
  const std::span<const Instruction> input_;
  const std::span<const Point> points_;
  const unsigned count_;
  const RegisterSet already_counted_;
  std::vector<bool> splits_;
  std::vector<Cycle> original_time_;

  std::size_t next_ = 0;     // the first original instruction that has not issued
  Cycle slot_time_ = 0;      // when the stall of the one before it ends
  bool has_waited_ = false;  // whether its product has taken its place and its wait mask
  std::vector<std::optional<Product>> products_;
  RegisterSet held_;  // products whose sums have not issued
  std::vector<Write> recent_writes_;
  Cycle last_fp32_ = kLongAgo;
  bool last_fp32_is_product_ = false;
  Product last_sum_{Reg::zero, kLongAgo};

  std::vector<Instruction> output_;
  std::vector<Cycle> times_;
  std::vector<bool> is_sum_;
};

}  // namespace

RegisterSet product_registers(const Instruction& ffma, const Point& point, unsigned count) {
  const isa::Ffma operands = isa::decode_fp32(ffma.word);
  RegisterSet options = point.existing(count) - point.live_after - point.flight_at_issue.busy;
  options.insert(operands.dest);
  return options - register_of(operands.c);
}

Status schedule_products(const ir::Function& function, ir::Block& block,
                         std::span<const Point> points, const Selection& selected, unsigned count) {
  drop_reuse_for(block.instructions, selected);
  FFMAFIX_TRY(block.instructions,
              Scheduler(function, block.instructions, points, selected, count).run());
  return {};
}

}  // namespace ffmafix::passes
