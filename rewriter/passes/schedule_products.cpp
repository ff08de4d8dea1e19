#include "rewriter/passes/schedule_products.hpp"

#include "rewriter/isa/encode.hpp"
#include "rewriter/isa/latency.hpp"
#include "rewriter/isa/target_facts.hpp"
#include "rewriter/passes/register_preference.hpp"
#include "rewriter/passes/reuse.hpp"
#include "rewriter/passes/timeline.hpp"

namespace ffmafix::passes {
namespace {

using analysis::Point;
using ir::Instruction;
using isa::Reg;
using isa::RegisterSet;
using isa::Unit;

/// How far ahead, in the original's cycles, a product is taken to fill an idle cycle.
constexpr Cycle kIdleHorizon = 24;

RegisterSet register_of(const isa::Source& source) {
  return source.is_reg() ? RegisterSet::of(source.reg()) : RegisterSet{};
}

RegisterSet guard_register(isa::Word word) { return RegisterSet::of(isa::guard_of(word).pred); }

struct Product {
  Reg reg;
  Cycle issue;
};

class ProductScheduler {
 public:
  ProductScheduler(const ir::Function& function, std::span<const Instruction> input,
                   std::span<const Point> points, const Selection& selected, unsigned count)
      : arch_(function.arch),
        input_(input),
        points_(points),
        count_(count),
        already_counted_(ir::counted_registers(function)),
        timeline_(arch_, input, points),
        products_(input.size()) {
    for (const Instruction& instruction : input) splits_.push_back(selected(instruction));
  }

  Result<std::vector<Instruction>> run() {
    while (next() < input_.size()) {
      if (splits_[next()] && !products_[next()]) FFMAFIX_CHECK(issue_own_product());
      while (hoist_one_product()) {
      }
      issue_next();
    }
    std::vector<Instruction> output = timeline_.finish();
    is_sum_.resize(output.size());
    assign_fp32_reuse(output, is_sum_);
    return output;
  }

 private:
  std::size_t next() const { return timeline_.next(); }

  /// When the next original instruction, or its sum, can issue.
  Cycle ready_time() const {
    const std::optional<Product>& product = products_[next()];
    return std::max(timeline_.slot(), product ? product->issue + Cycle{isa::kSamePipeLatency} : 0);
  }

  /// Prefers the bank that the addend is not in, then the destination, then a register that the
  /// function already has.
  Reg choose(const isa::Ffma& ffma, RegisterSet options) const {
    // Where the pipe takes an instruction every other cycle, a bank has time for two reads.
    if (isa::facts_of(arch_).fp32_interval == 1 && !register_of(ffma.c).empty()) {
      prefer(options, other_bank(ffma.c.reg()));
    }
    prefer(options, RegisterSet::of(ffma.dest));
    prefer(options, already_counted_);
    return *options.lowest_general();
  }

  /// A factor is no such register: it is ready by then.
  RegisterSet overwritten_too_soon(const isa::Ffma& ffma, Cycle time) const {
    return timeline_.just_written(time) - register_of(ffma.a) - register_of(ffma.b);
  }

  /// Where and when the product of `index` could issue before the next original instruction.
  std::optional<Product> plan_hoist(std::size_t index, const Window& window) const {
    const Instruction& instruction = input_[index];
    const isa::Ffma ffma = isa::decode_fp32(instruction.word);
    const RegisterSet guard = guard_register(instruction.word);
    RegisterSet factors = register_of(ffma.a) | register_of(ffma.b);
    if (!ffma.b.is_reg()) factors |= instruction.effects.reads - RegisterSet::all_general() - guard;
    if (!timeline_.is_readable(index, factors, window)) return std::nullopt;

    const Cycle time = std::max(timeline_.first_cycle(Unit::fp32),
                                timeline_.operand_time(index, factors, Unit::fp32));
    RegisterSet options = points_[next()].existing(count_) - points_[index].live_after;
    options.erase(ffma.dest);
    if (guard.empty() || (timeline_.is_readable(index, guard, window) &&
                          timeline_.operand_time(index, guard, Unit::fp32) <= time)) {
      options.insert(ffma.dest);
    }
    options -= register_of(ffma.c) | window.used | held_ | timeline_.flight().busy |
               overwritten_too_soon(ffma, time);
    if (options.empty()) return std::nullopt;
    return Product{choose(ffma, options), time};
  }

  Status issue_own_product() {
    const Instruction& instruction = input_[next()];
    const Cycle in_place = std::max(ready_time(), timeline_.first_cycle(Unit::fp32));
    if (const auto early = timeline_.may_insert() ? plan_hoist(next(), {}) : std::nullopt;
        early && early->issue < in_place) {
      issue_product(next(), *early);
      return {};
    }
    const RegisterSet options = product_registers(instruction, points_[next()], count_) - held_;
    if (options.empty()) {
      return fail_at(ir::input_offset(*instruction.origin), "no register is free for this product",
                     "compile with a lower -maxrregcount, and report this kernel to ffmafix");
    }
    timeline_.take_place_of_next();
    issue_product(next(), {choose(isa::decode_fp32(instruction.word), options), in_place});
    return {};
  }

  /// Issues the first later product that is due, or that fills a cycle in which nothing else could.
  bool hoist_one_product() {
    if (!splits_[next()] && !timeline_.may_insert()) return false;
    const Cycle ready = ready_time();
    const Cycle now = timeline_.first_cycle(Unit::fp32);
    const Cycle horizon = now < ready ? kIdleHorizon : Cycle{isa::kSamePipeLatency};
    Window window;
    for (std::size_t index = next();
         index < input_.size() && timeline_.distance_to(index) < horizon; ++index) {
      const Instruction& instruction = input_[index];
      if (analysis::is_fence(instruction)) break;
      if (splits_[index] && !products_[index]) {
        const auto product = plan_hoist(index, window);
        if (product && product->issue <= std::max(now, ready - 1)) {
          issue_product(index, *product);
          return true;
        }
        // A product that is passed over must still find a register when its turn comes.
        const RegisterSet options = product_registers(instruction, points_[index], count_) - held_;
        if (options.empty()) break;
        window.used.insert(choose(isa::decode_fp32(instruction.word), options));
      }
      timeline_.pass_over(index,
                          products_[index] ? register_of(isa::decode_fp32(instruction.word).c)
                                           : instruction.effects.reads,
                          window);
    }
    return false;
  }

  void issue_product(std::size_t index, Product product) {
    const Instruction& original = input_[index];
    isa::Ffma ffma = isa::decode_fp32(original.word);
    ffma.mode.saturate = false;
    isa::Word word = isa::fmul(product.reg, ffma.a, ffma.b, ffma.mode);
    // A scratch register is dead in every lane, and an unguarded write keeps it so for later
    // passes.
    if (product.reg == ffma.dest) word = isa::guarded(word, isa::guard_of(original.word));
    Instruction multiply = ir::make_instruction(arch_, word);
    if (!ffma.b.is_reg()) multiply.relocated_as = original.relocated_as;
    timeline_.insert(multiply, product.issue);
    products_[index] = product;
    held_.insert(product.reg);
  }

  void issue_next() {
    const std::optional<Product> product = products_[next()];
    if (!product) return timeline_.issue_next();
    const Instruction& original = input_[next()];
    const isa::Ffma ffma = isa::decode_fp32(original.word);
    Instruction sum =
        in_place_of(original, arch_, isa::fadd(ffma.dest, product->reg, ffma.c, ffma.mode));
    if (ffma.b.is_reg()) sum.relocated_as = original.relocated_as;
    is_sum_.resize(timeline_.size());
    is_sum_.push_back(true);
    timeline_.issue_next(sum, ready_time(), RegisterSet::of(product->reg));
    held_.erase(product->reg);
  }

  const isa::Arch arch_;
  const std::span<const Instruction> input_;
  const std::span<const Point> points_;
  const unsigned count_;
  const RegisterSet already_counted_;
  std::vector<bool> splits_;

  Timeline timeline_;
  std::vector<std::optional<Product>> products_;
  RegisterSet held_;          // products whose sums have not issued
  std::vector<bool> is_sum_;  // by position in the output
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
              ProductScheduler(function, block.instructions, points, selected, count).run());
  return {};
}

}  // namespace ffmafix::passes
