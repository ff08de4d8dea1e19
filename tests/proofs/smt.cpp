#include "tests/proofs/smt.hpp"

#include <map>
#include <stdexcept>

#include <fmt/core.h>

#include "tests/support/files.hpp"
#include "tests/support/text.hpp"

namespace ffmafix::test {
namespace {

/// In `term`, {f0} is the first operand as a float, {b0} its bits and {d0} a double. {if} is the
/// condition. The sort `S` is 32 bits, `F` and `D` are floats, and `P` is a predicate.
struct Meaning {
  std::string_view mnemonic;  ///< without the modifiers of rounding, flushing and saturation
  std::size_t operands;
  char sort;
  std::string_view term;
};

constexpr Meaning kMeanings[] = {
    {"FADD", 2, 'F', "(fadd {mode} {f0} {f1})"},
    {"FMUL", 2, 'F', "(fmul {mode} {f0} {f1})"},
    {"FFMA", 3, 'F', "(ffma {mode} {f0} {f1} {f2})"},
    {"FMNMX", 2, 'F', "(ite {if} (fp.min {f0} {f1}) (fp.max {f0} {f1}))"},
    {"FSETP.LT.AND", 2, 'P', "(and (fp.lt {f0} {f1}) {if})"},
    {"FSETP.NEU.AND", 2, 'P', "(and (not (fp.eq {f0} {f1})) {if})"},
    {"FSETP.GEU.OR", 2, 'P', "(or (not (fp.lt {f0} {f1})) {if})"},
    {"VOTE.ANY", 0, 'P', "(or {if} in_another_lane)"},
    {"F2F.F64.F32", 1, 'D', "(widen {f0})"},
    {"F2F.F32.F64", 1, 'F', "((_ to_fp 8 24) {rounding} {d0})"},
    {"DMUL", 2, 'D', "(fp.mul {rounding} {d0} {d1})"},
    {"DADD", 2, 'D', "(fp.add {rounding} {d0} {d1})"},
    {"MOV", 1, 'S', "{b0}"},
    {"SEL", 2, 'S', "(ite {if} {b0} {b1})"},
    {"LOP3.LUT", 4, 'S', "(lop3 {b0} {b1} {b2} {b3})"},
    {"LOP3.LUT.TEST", 4, 'P', "(or (distinct (lop3 {b0} {b1} {b2} {b3}) #x00000000) {if})"},
    {"IADD3", 3, 'S', "(bvadd {b0} {b1} {b2})"},
    {"IMAD", 3, 'S', "(bvadd (bvmul {b0} {b1}) {b2})"},
    {"LEA.HI", 4, 'S', "(lea_hi {b0} {b1} {b2} {b3})"},
    {"LEA.HI.SX32", 3, 'S', "(lea_hi {b0} {b1} (bvashr {b0} #x0000001f) {b2})"},
    {"PRMT", 3, 'S', "(prmt {b0} {b1} {b2})"},
    {"IDP.4A.S8.S8", 3, 'S', "(dp4a true true {b0} {b1} {b2})"},
    {"IDP.4A.S8.U8", 3, 'S', "(dp4a true false {b0} {b1} {b2})"},
    {"IDP.4A.U8.S8", 3, 'S', "(dp4a false true {b0} {b1} {b2})"},
    {"IDP.4A.U8.U8", 3, 'S', "(dp4a false false {b0} {b1} {b2})"},
    {"IDP.2A.S16.S8", 3, 'S', "(dp2a {high} true true {b0} {b1} {b2})"},
    {"IDP.2A.S16.U8", 3, 'S', "(dp2a {high} true false {b0} {b1} {b2})"},
    {"IDP.2A.U16.S8", 3, 'S', "(dp2a {high} false true {b0} {b1} {b2})"},
    {"IDP.2A.U16.U8", 3, 'S', "(dp2a {high} false false {b0} {b1} {b2})"},
};

std::string smt_rounding(const Listing::Step& step) {
  return step.has("RM") ? "RTN" : step.has("RP") ? "RTP" : step.has("RZ") ? "RTZ" : "RNE";
}

/// Fails on any modifier that the meaning would ignore.
const Meaning& meaning_of(const Listing::Step& step) {
  for (const Meaning& meaning : kMeanings) {
    std::string known;
    if (contains(meaning.term, "{mode}")) known = " RM RP RZ FTZ FMZ SAT ";
    if (contains(meaning.term, "{rounding}")) known = " RM RP RZ ";
    if (contains(meaning.term, "{high}")) known = " LO HI ";
    std::string mnemonic = step.opcode;
    for (const std::string& modifier : step.modifiers) {
      if (!contains(known, ' ' + modifier + ' ')) mnemonic += '.' + modifier;
    }
    if (mnemonic == meaning.mnemonic && step.values.size() == meaning.operands) return meaning;
  }
  throw std::runtime_error(fmt::format("no meaning for {} = {}.{} of {} operands", step.result,
                                       step.opcode, join(step.modifiers, "."), step.values.size()));
}

/// `view` is f, b or d, as in a Meaning.
std::string smt_operand(const Listing::Argument& value, char view) {
  std::string term = value.name.empty() ? fmt::format("#x{:08x}", value.bits) : value.name;
  if (view == 'b') {
    if (!value.name.empty()) term += ".bits";
    return value.negated ? "(bvneg " + term + ')' : term;
  }
  if (value.name.empty()) term = "(float " + term + ')';
  if (value.absolute) term = "(fp.abs " + term + ')';
  return value.negated ? "(fp.neg " + term + ')' : term;
}

std::string smt_term(const Listing::Step& step, std::string_view pattern) {
  const std::string condition =
      step.condition.starts_with('!') ? "(not " + step.condition.substr(1) + ')' : step.condition;
  const std::map<std::string, std::string> fields = {
      {"if", condition},
      {"rounding", smt_rounding(step)},
      {"high", step.has("HI") ? "true" : "false"},
      {"mode", fmt::format("{} {} {} {}", smt_rounding(step), step.has("FTZ") || step.has("FMZ"),
                           step.has("FMZ"), step.has("SAT"))}};
  const std::vector<std::string> parts = split(pattern, '{');
  std::string term = parts.front();
  for (const std::string& part : std::span(parts).subspan(1)) {
    const std::string field = part.substr(0, part.find('}'));
    term += fields.contains(field) ? fields.at(field)
                                   : smt_operand(step.values.at(field[1] - '0'), field[0]);
    term += part.substr(field.size() + 1);
  }
  return term;
}

/// Writes a symbol's definition once it is asked for, so that a lemma pays only for what it names.
class Definitions {
 public:
  explicit Definitions(const Listing& listing) {
    for (const Listing::Step& step : listing.steps()) {
      for (const Listing::Argument& value : step.values)
        add_input(value.name, contains(meaning_of(step).term, "{d0}"));
      add_step(step);
    }
  }

  /// Those that `text` needs and that are not written yet, each after its own needs.
  std::string needed_by(std::string_view text) {
    std::string needed;
    for (const std::string& word : words_of(text, "() \n")) {
      const auto entry = unwritten_.extract(word);
      if (entry) needed += needed_by(entry.mapped()) + entry.mapped() + '\n';
    }
    return needed;
  }

 private:
  void define(const std::string& symbol, std::string_view sort, const std::string& term) {
    unwritten_[symbol] = fmt::format("(define-fun {} () {} {})", symbol, sort, term);
  }

  void add_input(const std::string& name, bool is_double) {
    if (name.empty() || unwritten_.contains(name)) return;
    unwritten_[name + ".bits"] =
        fmt::format("(declare-const {}.bits (_ BitVec {}))", name, is_double ? 64 : 32);
    if (is_double) {
      define(name, "Float64", fmt::format("((_ to_fp 11 53) {}.bits)", name));
      add_words_of(name);
    } else {
      define(name, "Float32", fmt::format("(float {}.bits)", name));
    }
  }

  void add_words_of(const std::string& pair) {
    add_bits(pair + ".lo", fmt::format("((_ extract 31 0) {}.bits)", pair));
    add_bits(pair + ".hi", fmt::format("((_ extract 63 32) {}.bits)", pair));
  }

  void add_step(const Listing::Step& step) {
    const Meaning& meaning = meaning_of(step);
    const std::string& name = step.result;
    const std::string term = smt_term(step, meaning.term);
    // SMT-LIB has no way from a float to its bits but to declare them. Those of a NaN are open,
    // except where the instruction makes it canonical.
    const auto declare_bits = [&](std::string_view sort, std::string_view relation) {
      unwritten_[name + ".bits"] = fmt::format(
          "(declare-const {0}.bits {1}) (assert ({2} {0} {0}.bits))", name, sort, relation);
    };
    if (meaning.sort == 'P') {
      define(name, "Bool", term);
    } else if (meaning.sort == 'F') {
      define(name, "Float32", term);
      declare_bits("Word", contains(meaning.term, "{mode}") ? "has_canonical_bits" : "has_bits");
    } else if (meaning.sort == 'D') {
      define(name, "Float64", term);
      declare_bits("(_ BitVec 64)", "has_long_bits");
      add_words_of(name);
    } else {
      add_bits(name, term);
      if (step.opcode == "SEL") define(name, "Float32", smt_term(step, "(ite {if} {f0} {f1})"));
      if (step.opcode == "MOV") define(name, "Float32", smt_term(step, "{f0}"));
    }
  }

  void add_bits(const std::string& name, const std::string& term) {
    define(name + ".bits", "Word", term);
    define(name, "Float32", fmt::format("(float {}.bits)", name));
  }

  std::map<std::string, std::string> unwritten_;
};

}  // namespace

std::string to_smt(const Listing& listing, std::string_view lemma) {
  std::string code;
  for (const std::string& line : split(lemma, '\n')) code += line.substr(0, line.find(';')) + '\n';
  return read_text(repository_path("tests/proofs/instructions.smt2")) +
         Definitions(listing).needed_by(code) + code + "(assert (not claim))\n(check-sat)\n";
}

}  // namespace ffmafix::test
