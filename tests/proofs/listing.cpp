#include "tests/proofs/listing.hpp"

#include <map>
#include <stdexcept>

#include <fmt/core.h>

#include "rewriter/isa/instruction.hpp"
#include "tests/support/text.hpp"

namespace ffmafix::test {
namespace {

using isa::OperandKind;
/// By the name of the register that stands in for each. An empty one is left out.
using Names = std::map<std::string, std::string>;

std::string name_of(const isa::Operand& operand) {
  switch (operand.kind) {
    case OperandKind::reg:
      return operand.reg == isa::Reg::zero ? "0x0" : fmt::format("R{}", number(operand.reg));
    case OperandKind::pred:
      return operand.predicate == number(isa::Pred::always) ? "PT"
                                                            : fmt::format("P{}", operand.predicate);
    case OperandKind::integer:
    case OperandKind::floating: return fmt::format("{:#x}", std::uint32_t(operand.value));
    case OperandKind::constant: return fmt::format("c{}_{}", operand.bank, operand.value);
    default: throw std::runtime_error("the provers know no such operand");
  }
}

std::span<const isa::Operand> sources_in(const isa::Instruction& instruction) {
  constexpr unsigned kAllBytes = 0xf;
  const auto sources = std::span(instruction.operands).subspan(1);
  if (instruction.opcode == isa::Opcode::lop3) return sources.subspan(1);
  const bool is_copy = instruction.opcode == isa::Opcode::mov && sources.back().value == kAllBytes;
  return is_copy ? sources.first(1) : sources;
}

/// The predicate that an instruction reads is its last, and stands after `if`. A LOP3 that gives a
/// predicate ends in `.TEST`.
std::string text_of(const isa::Instruction& instruction, const Names& names) {
  std::string text(isa::mnemonic_of(instruction.opcode)), condition;
  for (const isa::Modifier modifier : instruction.modifiers)
    text += fmt::format(".{}", modifier.name());
  if (instruction.opcode == isa::Opcode::lop3 && name_of(instruction.operands.front()) != "PT")
    text += ".TEST";
  for (const isa::Operand& operand : sources_in(instruction)) {
    std::string name = name_of(operand);
    if (const auto known = names.find(name); known != names.end()) name = known->second;
    if (operand.kind == OperandKind::pred) {
      condition = (operand.inverted ? " if !" : " if ") + name;
      continue;
    }
    if (operand.inverted) throw std::runtime_error("the provers know no inverted operand");
    text += fmt::format(operand.absolute ? fmt::runtime(" {}|{}|") : fmt::runtime(" {}{}"),
                        operand.negated ? "-" : "", name);
  }
  return text + condition;
}

}  // namespace

bool Listing::Step::has(std::string_view modifier) const {
  return std::ranges::count(modifiers, modifier) != 0;
}

Listing::Listing(const rules::Fragment& fragment) {
  const auto operations = fragment.operations();
  std::vector<std::string> current;  // by temporary
  for (const rules::Operation& operation : operations) {
    constexpr unsigned kFirstStandIn = 100;
    isa::Word word = operation.word;
    Names names;
    for (const rules::Operand& operand : operation.operands) {
      if (!operand.is_temporary()) continue;
      const auto index = std::size_t(operand.temporary);
      const rules::Shape shape = operations[index].shape;
      const bool is_predicate = shape == rules::Shape::predicate;
      const unsigned stand_in = is_predicate ? names.size() + 1 : kFirstStandIn + 2 * names.size();
      word = rules::with_register(word, *operand.field, stand_in);
      const bool is_half = shape == rules::Shape::pair && operand.width == 1;
      names[fmt::format("{}{}", is_predicate ? 'P' : 'R', stand_in)] =
          current[index] + (!is_half             ? ""
                            : operand.place == 0 ? ".lo"
                                                 : ".hi");
    }
    const bool is_result = rules::Temporary(current.size()) == fragment.results().front().operation;
    current.push_back(is_result ? "result" : fmt::format("t{}", current.size()));
    text_ += fmt::format("{} = {}\n", current.back(),
                         text_of(isa::decode(fragment.arch(), word).value(), names));

    const rules::Fragment::SlowPath* slow = fragment.slow();
    if (slow == nullptr || current.size() != slow->end) continue;
    for (std::size_t i = 0; i < slow->patched.size(); ++i) {
      std::string& usual = current[std::size_t(slow->patched[i])];
      text_ += fmt::format("patched{} = SEL {} {} if {}\n", i,
                           current[slow->end - slow->patched.size() + i], usual,
                           current[std::size_t(slow->taken)]);
      usual = fmt::format("patched{}", i);
    }
  }
}

Listing Listing::beside(isa::Arch arch, isa::Word instruction) const {
  return Listing(
      fmt::format("{}original = {}\n", text_, text_of(isa::decode(arch, instruction).value(), {})));
}

Listing Listing::named(std::string_view inputs, std::string_view steps) const {
  Names names;
  for (unsigned i = 0; const std::string& name : words_of(inputs))
    names[fmt::format("R{}", i++)] = name;
  for (unsigned i = 0; const std::string& name : words_of(steps)) {
    if (name != "_") names[fmt::format("t{}", i)] = name;
    ++i;
  }
  std::string text, word;
  for (const char c : text_) {
    if (std::isalnum(c) != 0) {
      word += c;
      continue;
    }
    text += (names.contains(word) ? names.at(word) : word) + c;
    word.clear();
  }
  return Listing(text);
}

Listing Listing::freeing(std::string_view names) const {
  Listing rest('\n' + text_);
  for (const std::string& name : words_of(names)) {
    const std::string start = '\n' + name + " = ";
    rest = rest.with(start + std::string(between(rest.text_, start, "\n")), "");
  }
  return rest;
}

Listing Listing::with(std::string_view text, std::string_view fault) const {
  const std::size_t at = text_.find(text);
  if (at == std::string::npos) throw std::runtime_error(fmt::format("no {} in\n{}", text, text_));
  return Listing(std::string(text_).replace(at, text.size(), fault));
}

std::vector<Listing::Step> Listing::steps() const {
  std::vector<Step> steps;
  for (const std::string& line : words_of(text_, "\n")) {
    std::vector<std::string> words = words_of(line);
    Step& step = steps.emplace_back(Step{.result = words.at(0)});
    step.modifiers = split(words.at(2), '.');
    step.opcode = step.modifiers.front();
    step.modifiers.erase(step.modifiers.begin());
    if (words[words.size() - 2] == "if") {
      step.condition = words.back();
      words.resize(words.size() - 2);
    }
    for (const std::string& word : std::span(words).subspan(3)) {
      Argument value{words_of(word, "-|").at(0), 0, word.starts_with('-'), word.ends_with('|')};
      if (value.name.starts_with("0x"))
        value.bits = std::stoul(std::exchange(value.name, ""), {}, 0);
      step.values.push_back(value);
    }
  }
  return steps;
}

}  // namespace ffmafix::test
